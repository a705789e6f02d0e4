// What a call from C adds to the runtime's own launch, and what a first call costs.

#define CL_TARGET_OPENCL_VERSION 120
#include <rowcl_cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { TURNS = 5001, ALLOWED_MICROSECONDS = 10 };

static rowcl_context *ctx;
static cl_command_queue queue;
// Empty kernels, by how many arrays they take.
static cl_kernel nothing[5];
static cl_mem mems[4];
static rowcl_array a, b, out, mask, rows;

static void ok(int status) {
  if (status == 0) return;
  fprintf(stderr, "status %d. %s\n", status, rowcl_last_error());
  exit(2);
}

static double microseconds(void) {
  struct timespec time;
  timespec_get(&time, TIME_UTC);
  return 1e6 * (time.tv_sec % 100000) + 1e-3 * time.tv_nsec;
}

static rowcl_array zeros(rowcl_array layout) {
  static const char bytes[256];
  rowcl_buffer *buffer;
  ok(rowcl_buffer_create(ctx, sizeof bytes, &buffer));
  ok(rowcl_buffer_write(buffer, 0, bytes, sizeof bytes));
  return rowcl_in_buffer(layout, buffer, 0);
}

// The least that any kernel for the job would be passed: its arrays and a size.
static int launch(int arrays) {
  size_t one = 1;
  cl_long size = 64;
  cl_kernel kernel = nothing[arrays];
  int status = clSetKernelArg(kernel, 0, sizeof size, &size);
  for (int i = 0; i < arrays; i++) status |= clSetKernelArg(kernel, 1 + i, sizeof *mems, mems + i);
  return status || clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, &one, 0, NULL, NULL);
}

static int bare_where(void) { return launch(4) || clFinish(queue); }
static int bare_copy_rows(void) { return launch(2) || clFinish(queue); }
static int bare_permutation(void) { return launch(1) || clFinish(queue); }

// A call that checks its data launches the check too, and reads its verdict.
static int bare_gather_rows(void) {
  char verdict[16];
  return launch(2) || launch(4) ||
         clEnqueueReadBuffer(queue, mems[0], CL_TRUE, 0, sizeof verdict, verdict, 0, NULL, NULL);
}

static int where(void) { return rowcl_where(ctx, &mask, &a, &b, &out); }
static int copy_rows(void) { return rowcl_copy_rows(ctx, &out, &a, NULL); }
static int gather_rows(void) { return rowcl_gather_rows(ctx, &a, &rows, &out, NULL); }
static int permutation(void) { return rowcl_permutation(ctx, 1000, &rows, NULL); }

static double timed(int (*call)(void)) {
  double start = microseconds();
  ok(call());
  return microseconds() - start;
}

static int ascending(const void *x, const void *y) {
  return (*(const double *)x > *(const double *)y) - (*(const double *)x < *(const double *)y);
}

static int is_over(const char *name, int (*call)(void), int (*bare)(void)) {
  static double ours[TURNS], theirs[TURNS];
  double first = timed(call);
  for (int i = 0; i < TURNS; i++) ours[i] = timed(call), theirs[i] = timed(bare);
  qsort(ours, TURNS, sizeof *ours, ascending), qsort(theirs, TURNS, sizeof *theirs, ascending);
  double added = ours[TURNS / 2] - theirs[TURNS / 2];
  printf("| %s | %.0f | %.1f | %.1f | %.1f%s |\n", name, first / 1e3, ours[TURNS / 2],
         theirs[TURNS / 2], added, added > ALLOWED_MICROSECONDS ? " MISSED" : "");
  return added > ALLOWED_MICROSECONDS;
}

static void build_empty_kernels(void) {
  const char *source =
      "kernel void one(long n, global int *a) {}"
      "kernel void two(long n, global int *a, global int *b) {}"
      "kernel void four(long n, global int *a, global int *b, global int *c, global int *d) {}";
  cl_context cl;
  ok(clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof cl, &cl, NULL));
  cl_program program = clCreateProgramWithSource(cl, 1, &source, NULL, NULL);
  ok(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
  nothing[1] = clCreateKernel(program, "one", NULL);
  nothing[2] = clCreateKernel(program, "two", NULL);
  nothing[4] = clCreateKernel(program, "four", NULL);
}

int main(void) {
  double start = microseconds();
  ok(rowcl_context_create(NULL, &ctx));
  printf("The first context takes %.0f ms.\n\n", (microseconds() - start) / 1e3);
  rowcl_array matrix = rowcl_matrix(NULL, ROWCL_F32, 4, 16, 16);
  a = zeros(matrix), b = zeros(matrix), out = zeros(matrix);
  mask = zeros(rowcl_matrix(NULL, ROWCL_BOOL, 4, 1, 1));
  rows = zeros(rowcl_vector(NULL, ROWCL_I32, 4));

  ok(rowcl_context_get_cl_queue(ctx, &queue));
  const rowcl_array *arrays[] = {&a, &b, &out, &mask};
  for (int i = 0; i < 4; i++) ok(rowcl_buffer_get_cl_mem(arrays[i]->buffer, mems + i));
  build_empty_kernels();

  puts("| call | first, ms | later, us | empty kernels, us | added, us |\n|---|--:|--:|--:|--:|");
  int over = is_over("where", where, bare_where);
  over |= is_over("copy_rows", copy_rows, bare_copy_rows);
  over |= is_over("gather_rows", gather_rows, bare_gather_rows);
  over |= is_over("permutation", permutation, bare_permutation);
  return over;
}
