// rowcl between a program's own CUDA calls, on its stream and in its memory. Nothing waits until
// the end. With the runtime API it is the same: a cudaStream_t is a CUstream.
//
//   cc cuda_stream.c $(pkg-config --cflags --libs rowcl) -lcuda

#include <cuda.h>
#include <rowcl_cuda.h>
#include <stdio.h>
#include <stdlib.h>

static void driver(CUresult code) {
  if (code) fprintf(stderr, "CUDA's error %d\n", (int)code), exit(1);
}

static void check(rowcl_status status) {
  if (status) fprintf(stderr, "%s\n", rowcl_last_error()), exit(1);
}

int main(void) {
  struct Memory {
    float table[3][2], rows[2][2];
    int32_t index[2];
  } here = {.table = {{1, 2}, {3, 4}, {5, 6}}, .index = {2, 0}};

  CUcontext primary;
  CUstream stream;
  CUdeviceptr there;
  driver(cuInit(0));
  driver(cuDevicePrimaryCtxRetain(&primary, 0));
  driver(cuCtxPushCurrent(primary));
  driver(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  driver(cuMemAlloc(&there, sizeof here));
  driver(cuMemcpyHtoDAsync(there, &here, sizeof here, stream));

  rowcl_context_options options;
  rowcl_context *ctx;
  rowcl_buffer *buffer;
  check(rowcl_context_options_init(&options, sizeof options));
  options.asynchronous = 1;
  check(rowcl_context_from_cuda_stream(0, stream, &options, &ctx));
  check(rowcl_buffer_from_cuda_pointer(ctx, (void *)there, sizeof here, &buffer));
#define PART(layout, field) rowcl_in_buffer(layout, buffer, offsetof(struct Memory, field))
  rowcl_array table = PART(rowcl_matrix(NULL, ROWCL_F32, 3, 2, 2), table);
  rowcl_array index = PART(rowcl_vector(NULL, ROWCL_I32, 2), index);
  rowcl_array rows = PART(rowcl_matrix(NULL, ROWCL_F32, 2, 2, 2), rows);
  check(rowcl_gather_rows(ctx, &table, &index, &rows, NULL));

  driver(cuMemcpyDtoHAsync(&here, there, sizeof here, stream));
  // This waits for the stream, and reports a bad index.
  check(rowcl_context_sync(ctx));
  for (int i = 0; i < 2; i++) printf("%g %g\n", here.rows[i][0], here.rows[i][1]);

  rowcl_buffer_destroy(buffer);
  rowcl_context_destroy(ctx);
  driver(cuMemFree(there));
  driver(cuStreamDestroy(stream));
  return 0;
}
