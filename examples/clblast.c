// An embedding layer, a linear layer and pooling, with rowcl and CLBlast on one queue. Nothing
// waits or returns to the host until the result is read.
//
//   cc clblast.c $(pkg-config --cflags --libs rowcl) -lclblast -lOpenCL

#define CL_TARGET_OPENCL_VERSION 120
#include <clblast_c.h>
#include <rowcl_cl.h>
#include <stdio.h>
#include <stdlib.h>

enum { WORDS = 100, TOKENS = 64, INPUTS = 32, OUTPUTS = 16, SENTENCES = 3 };

static void require(int holds, const char *why) {
  if (holds) return;
  fprintf(stderr, "%s\n", why);
  exit(1);
}

static void ok(rowcl_status status) { require(status == ROWCL_OK, rowcl_last_error()); }

static cl_mem new_mem(cl_context cl, void *data, size_t size) {
  cl_mem mem = clCreateBuffer(cl, data ? CL_MEM_COPY_HOST_PTR : 0, size, data, NULL);
  require(mem != NULL, "clCreateBuffer failed");
  return mem;
}

// rowcl retains `mem`, so the program's own reference can go.
static rowcl_array hand_over(rowcl_context *ctx, cl_mem mem, rowcl_array layout) {
  rowcl_buffer *buffer;
  ok(rowcl_buffer_from_cl_mem(ctx, mem, &buffer));
  clReleaseMemObject(mem);
  return rowcl_in_buffer(layout, buffer, 0);
}

static rowcl_array floats(int64_t rows, int64_t columns) {
  return rowcl_matrix(NULL, ROWCL_F32, rows, columns, columns);
}

int main(void) {
  static float table[WORDS][INPUTS], weights[INPUTS][OUTPUTS], result[SENTENCES][OUTPUTS];
  int32_t tokens[TOKENS], bounds[SENTENCES + 1] = {0, 10, 45, TOKENS};
  for (int i = 0; i < WORDS * INPUTS; i++) table[i / INPUTS][i % INPUTS] = (float)(rand() % 9);
  for (int i = 0; i < INPUTS * OUTPUTS; i++)
    weights[i / OUTPUTS][i % OUTPUTS] = (float)(rand() % 9);
  for (int i = 0; i < TOKENS; i++) tokens[i] = rand() % WORDS;

  cl_platform_id platform;
  cl_device_id device;
  require(!clGetPlatformIDs(1, &platform, NULL) &&
              !clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL),
          "no OpenCL device");
  cl_context cl = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  cl_command_queue queue = clCreateCommandQueue(cl, device, 0, NULL);

  rowcl_context_options options;
  rowcl_context *ctx;
  ok(rowcl_context_options_init(&options, sizeof options));
  options.asynchronous = 1;
  ok(rowcl_context_from_cl_queue(queue, &options, &ctx));

  cl_mem embedded_mem = new_mem(cl, NULL, sizeof(float[TOKENS][INPUTS]));
  cl_mem hidden_mem = new_mem(cl, NULL, sizeof(float[TOKENS][OUTPUTS]));
  cl_mem weights_mem = new_mem(cl, weights, sizeof weights);
  rowcl_array embedded = hand_over(ctx, embedded_mem, floats(TOKENS, INPUTS));
  rowcl_array hidden = hand_over(ctx, hidden_mem, floats(TOKENS, OUTPUTS));
  rowcl_array words = hand_over(ctx, new_mem(cl, table, sizeof table), floats(WORDS, INPUTS));
  rowcl_array pooled = hand_over(ctx, new_mem(cl, NULL, sizeof result), floats(SENTENCES, OUTPUTS));
  rowcl_array index =
      hand_over(ctx, new_mem(cl, tokens, sizeof tokens), rowcl_vector(NULL, ROWCL_I32, TOKENS));
  rowcl_array starts =
      hand_over(ctx, new_mem(cl, bounds, sizeof bounds), rowcl_vector(NULL, ROWCL_I32, SENTENCES));
  rowcl_array ends = rowcl_in_buffer(starts, starts.buffer, sizeof *bounds);

  ok(rowcl_gather_rows(ctx, &words, &index, &embedded, NULL));
  require(!CLBlastSgemm(CLBlastLayoutRowMajor, CLBlastTransposeNo, CLBlastTransposeNo, TOKENS,
                        OUTPUTS, INPUTS, 1, embedded_mem, 0, INPUTS, weights_mem, 0, OUTPUTS, 0,
                        hidden_mem, 0, OUTPUTS, &queue, NULL),
          "CLBlastSgemm failed");
  ok(rowcl_span_reduce(ctx, &hidden, &starts, &ends, NULL, &pooled, NULL, NULL));
  ok(rowcl_buffer_read(pooled.buffer, 0, result, sizeof result));

  for (int sentence = 0; sentence < SENTENCES; sentence++) {
    for (int output = 0; output < OUTPUTS; output++) {
      float sum = 0;
      for (int token = bounds[sentence]; token < bounds[sentence + 1]; token++)
        for (int i = 0; i < INPUTS; i++) sum += table[tokens[token]][i] * weights[i][output];
      require(result[sentence][output] == sum, "the result is wrong");
    }
  }
  puts("gather, GEMM and pooling on one queue: ok");

  rowcl_array *arrays[] = {&embedded, &hidden, &words, &pooled, &index, &starts};
  for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++)
    rowcl_buffer_destroy(arrays[i]->buffer);
  rowcl_context_destroy(ctx);
  clReleaseMemObject(weights_mem), clReleaseCommandQueue(queue), clReleaseContext(cl);
  return 0;
}
