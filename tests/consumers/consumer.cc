// Uses rowcl.hpp, of this release or a frozen one.

#include <cassert>
#include <rowcl.hpp>

using Floats = std::vector<float>;
using Ints = std::vector<int32_t>;
using rowcl::Array;

static Array view(const Floats &x) { return rowcl_vector(x.data(), ROWCL_F32, int64_t(x.size())); }
static Array view(const Ints &x) { return rowcl_vector(x.data(), ROWCL_I32, int64_t(x.size())); }

static const Floats x{1, 2, 3};

static void masks(const rowcl::Context &ctx) {
  const bool flags[] = {false, true, true};
  Floats out(3);
  Ints positions(2), count(1);
  Array mask = rowcl_vector(flags, ROWCL_BOOL, 3), counted = view(count), list = view(positions),
        selected = view(out);
  ctx.where(mask, view(x), view(Floats{9}), view(out));
  assert((out == Floats{9, 2, 3}));
  ctx.masked_scatter(view(out), mask, view(x));
  assert((out == Floats{9, 1, 2}));
  ctx.assign_where(view(out), mask, view(Floats{7}));
  assert((out == Floats{9, 7, 7}));
  ctx.masked_select(view(x), mask, &selected, &counted);
  assert((out == Floats{2, 3, 7} && count[0] == 2));
  ctx.flatnonzero(mask, &list, nullptr);
  assert((positions == Ints{1, 2}));
}

static void rows(const rowcl::Context &ctx) {
  const Ints index{2, 0, 0};
  Floats out(3);
  rowcl::RowOptions add;
  add.op = ROWCL_OP_ADD;
  ctx.gather_rows(view(x), view(index), view(out));
  assert((out == Floats{3, 1, 1}));
  ctx.scatter_rows(view(out), view(index), view(x), add);
  assert((out == Floats{8, 1, 2}));

  rowcl::Buffer buffer(ctx, 12);
  buffer.write(0, x.data(), 12);
  ctx.copy_rows(buffer.view(view(x)), view(x), add);
  rowcl::RowPlan plan(ctx, view(index), {3});
  plan.gather({buffer.view(view(x))}, view(out));
  assert((out == Floats{6, 2, 2} && !plan.describe().empty()));
  plan.scatter({buffer.view(view(x))}, view(x));
  buffer.read(0, out.data(), 12);
  assert((out == Floats{3, 4, 1}));

  try {
    ctx.gather_rows(view(x), view(Ints{0, 3, 0}), view(out));
    assert(false);
  } catch (const rowcl::Error &error) {
    assert(error.status() == ROWCL_ERROR_INDEX &&
           std::string(error.what()).find("index[1]") != std::string::npos);
  }
}

static void sampling(const rowcl::Context &ctx) {
  Ints first(3), second(3);
  const rowcl::SampleOptions one_seed;
  ctx.choice(1000, false, nullptr, view(first), one_seed);
  ctx.permutation(1000, view(second), one_seed);
  assert(first == second && first[0] != first[1]);
  rowcl::Sampler(ctx, view(Floats{0, 5})).draw(view(first));
  assert((first == Ints{1, 1, 1}));
}

static void spans(const rowcl::Context &ctx) {
  Ints starts(static_cast<size_t>(rowcl::span_count(3, 1, 2))), ends = starts;
  Floats all(5), given(5), all_grad(3), given_grad(3);
  ctx.span_bounds(3, 1, 2, view(starts), view(ends));
  ctx.all_spans(view(x), 2, nullptr, nullptr, view(all));
  ctx.span_reduce(view(x), view(starts), view(ends), nullptr, view(given));
  assert((all == Floats{1, 2, 3, 3, 5} && given == all));
  ctx.all_spans_grad(view(all), nullptr, 2, nullptr, view(all_grad));
  ctx.span_reduce_grad(view(all), nullptr, view(starts), view(ends), view(given_grad));
  assert((all_grad == Floats{4, 10, 8} && given_grad == all_grad));
}

#if ROWCL_VERSION_MINOR >= 2
static void typed(const rowcl::Context &ctx) {
  const double lowest = -1.5;
  Floats out(2);
  Ints starts{0, 1}, ends{2, 1}, index(2);
  for (rowcl::Empty empty : {rowcl::Empty(-1.5), rowcl::Empty(&lowest)}) {
    ctx.span_reduce(rowcl::view(x), rowcl::view(starts), rowcl::view(ends), empty, rowcl::view(out),
                    nullptr, rowcl::Op::max);
    assert((out == Floats{2, -1.5}));
  }
  assert(*static_cast<const uint16_t *>(rowcl::Empty(-1.5).as(ROWCL_F16)) == 0xbe00);
  assert(*static_cast<const uint16_t *>(rowcl::Empty(-1.5).as(ROWCL_BF16)) == 0xbfc0);
  ctx.top_k(rowcl::view(x), 2, true, nullptr, rowcl::view(index));
  assert((index == Ints{2, 1}));
  ctx.take_along_axis(rowcl::view(x.data(), 1, 3), rowcl::view(index.data(), 1, 2), 1,
                      rowcl::view(out.data(), 1, 2));
  ctx.scatter_rows(rowcl::view(out), rowcl::scalar(-1), rowcl::scalar(5.0f),
                   {rowcl::Op::add, rowcl::Negative::wrap});
  assert((out == Floats{3, 7}));
}
#else
static void typed(const rowcl::Context &) {}
#endif

#ifdef ROWCL_NAN_SKIP
static void scans(const rowcl::Context &ctx) {
  Floats out(3), best(1);
  Ints ids{0, 1, 0}, start{0}, end{3}, position(1);
  Array listed = view(ids);
  ctx.group_scan(view(x), &listed, nullptr, 2, view(out));
  assert((out == Floats{1, 2, 4}));
  ctx.span_scan(view(x), view(start), view(end), view(out), rowcl::Op::prod);
  assert((out == Floats{1, 2, 6}));
  ctx.span_top_k(view(x), view(start), view(end), 1, true, rowcl::view(best.data(), 1, 1),
                 rowcl::view(position.data(), 1, 1));
  assert(best[0] == 3 && position[0] == 2);
}
#else
static void scans(const rowcl::Context &) {}
#endif

int main() {
  rowcl::Context first, ctx = std::move(first);
  assert(ctx.info().compute_units > 0 && first.get() == nullptr);
  masks(ctx), rows(ctx), sampling(ctx), spans(ctx), typed(ctx), scans(ctx);
  ctx.sync();
}
