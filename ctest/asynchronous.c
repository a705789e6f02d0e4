#include "arrays.h"

static void go_asynchronous(void) { ctx = new_asynchronous_context(), home = ON_DEVICE; }

static void finish(void) {
  settle();
  rowcl_context_destroy(ctx);
}

TEST(calls_chain_on_the_device_without_a_sync) {
  go_asynchronous();
  Array x = VALUES(ROWCL_F32, 1, 2, 4, 8), mask = VALUES(ROWCL_BOOL, 0, 1, 0, 1),
        count = new_array(ROWCL_I64, SCALAR);
  Array index = new_array(ROWCL_I64, SHAPE(2)), out = new_array(ROWCL_F32, SHAPE(2));
  OK(rowcl_flatnonzero(ctx, arg(&mask), arg(&index), arg(&count)));
  OK(rowcl_gather_rows(ctx, arg(&x), arg(&index), arg(&out), NULL));
  float value = 7;
  rowcl_array scalar = rowcl_scalar(&value, ROWCL_F32);
  OK(rowcl_assign_where(ctx, arg(&x), arg(&mask), &scalar));
  // The scalar was read during the call.
  *(volatile float *)&value = 0;
  EXPECT(count, 2);
  EXPECT(index, 1, 3);
  EXPECT(out, 2, 8);
  EXPECT(x, 1, 7, 4, 7);
  finish();
}

TEST(the_first_fault_is_returned_once_and_later_calls_still_run) {
  go_asynchronous();
  Array x = VALUES(ROWCL_F32, 1, 2, 4), bad = VALUES(ROWCL_I32, 0, 3),
        worse = VALUES(ROWCL_I32, 9, 0);
  Array good = VALUES(ROWCL_I32, 2, 1), spared = new_array(ROWCL_F32, SHAPE(2)),
        out = new_array(ROWCL_F32, SHAPE(2));
  OK(rowcl_gather_rows(ctx, arg(&x), arg(&bad), arg(&spared), NULL));
  OK(rowcl_scatter_rows(ctx, arg(&x), arg(&worse), arg(&spared), NULL));
  OK(rowcl_gather_rows(ctx, arg(&x), arg(&good), arg(&out), NULL));
  REFUSED(INDEX, "an earlier gather_rows wrote nothing: index[1] is 3", rowcl_context_sync(ctx));
  OK(rowcl_context_sync(ctx));
  EXPECT(out, 4, 2);
  finish();
}

TEST(a_call_on_host_arrays_reports_its_own_fault_and_a_read_the_kept_one) {
  go_asynchronous();
  Array x = VALUES(ROWCL_F32, 1, 2), bad = VALUES(ROWCL_I32, 5),
        out = new_array(ROWCL_F32, SHAPE(1));
  home = ON_HOST;
  Array host_bad = VALUES(ROWCL_I32, 6);
  OK(rowcl_gather_rows(ctx, arg(&x), arg(&bad), arg(&out), NULL));
  REFUSED(INDEX, "index[0] is 6", rowcl_gather_rows(ctx, arg(&x), arg(&host_bad), arg(&out), NULL));
  char byte;
  REFUSED(INDEX, "index[0] is 5", rowcl_buffer_read(out.view.buffer, 0, &byte, 1));
  finish();
}

// A call that may not wait cannot learn how much room its spans need, and so goes without nodes.
TEST(overlapping_spans_with_modest_room_give_the_usual_bits) {
  static const uint32_t OPS[] = {ROWCL_OP_SUM, ROWCL_OP_MAX,  ROWCL_OP_LOGSUMEXP,
                                 ROWCL_OP_VAR, ROWCL_OP_PROD, ROWCL_OP_STD};
  const int64_t length = brief ? 300 : 40000, spans = brief ? 5 : 45;
  setenv("ROWCL_PATH", "modest_nodes", 1);
  rowcl_context *blocking = new_context();
  go_asynchronous();
  setenv("ROWCL_PATH", "-modest_nodes", 1);
  rowcl_context *usual = new_context();
  unsetenv("ROWCL_PATH");
  EACH (i, brief ? COUNT(OPS) : 2 * COUNT(OPS)) {
    const int64_t width = i < COUNT(OPS) ? 4 : 1;
    rowcl_span_options options = span_options(OPS[i % COUNT(OPS)]);
    options.nan = options.op == ROWCL_OP_STD ? ROWCL_NAN_SKIP : ROWCL_NAN_PROPAGATE;
    Array x[2], starts[2], ends[2], out[2];
    EACH (side, 2) {
      home = side ? ON_HOST : ON_DEVICE, style = DENSE;
      x[side] = new_array(ROWCL_F32, SHAPE(length, width));
      starts[side] = new_array(ROWCL_I32, SHAPE(spans));
      ends[side] = new_array(ROWCL_I32, SHAPE(spans));
      out[side] = new_array(ROWCL_F32, SHAPE(spans, width));
      EACH (j, length * width) {
        double term = j * 7919 % 1999 / 999.0 - 1;
        set(x[side], j, options.op == ROWCL_OP_PROD ? 1 + term / 999 : term);
      }
      // Lengths of 1,024 and of 32,768 terms are among them, which end with a full node.
      EACH (j, spans) {
        set(starts[side], j, j);
        set(ends[side], j, brief || j > 20 ? length - 3 * j : j + (1 << j % 16) + j / 16);
      }
    }
    Array waited = new_array(ROWCL_F32, SHAPE(spans, width));
#define REDUCE(context, side, into)                                                        \
  OK(rowcl_span_reduce(context, arg(x + side), arg(starts + side), arg(ends + side), NULL, \
                       arg(into), NULL, &options))
    REDUCE(ctx, 0, out);
    REDUCE(usual, 1, out + 1);
    REDUCE(blocking, 1, &waited);
    EACH (j, spans * width) {
      EACH (side, 2) expect_bits(out[side], j, result_bits(out[1], j));
      expect_bits(waited, j, result_bits(out[1], j));
    }
    // This gradient first reduces the spans with kernels of its own.
    if (options.op == ROWCL_OP_PROD) {
      Array of_x[2];
      EACH (side, 2) {
        home = side ? ON_HOST : ON_DEVICE;
        of_x[side] = new_array(ROWCL_F32, shape_of(x[side]));
        OK(rowcl_span_reduce_grad(side ? usual : ctx, arg(out + side), arg(x + side),
                                  arg(starts + side), arg(ends + side), arg(of_x + side),
                                  &options));
      }
      EACH (j, 2 * length * width) expect_bits(of_x[j % 2], j / 2, result_bits(of_x[1], j / 2));
    }
    settle();
  }
  rowcl_context_destroy(usual), rowcl_context_destroy(blocking);
  finish();
}
