"""What would dangle or be misread in C++ either works or does not compile."""

import pytest

PROGRAM = """
#include <array>
#include <cassert>
#include <rowcl.hpp>
using namespace rowcl;

int main() {
  Context ctx;
  const std::vector<float> x{1, 2, 3, 4};
  const std::vector<int64_t> zero{0};
  std::vector<float> out(1);
  std::vector<int64_t> whole(1);
  const auto empty_max = [&](Empty empty, Out into) {
    ctx.span_reduce(view(zero), view(zero), view(zero), empty, into, nullptr, Op::max);
  };
  %s
}
"""

WORKS = """
  const auto top_p = scalar(0.1f);
  const auto index = view(std::vector<int>{3});
  const std::vector<int> reuses_its_memory{-7};
  ctx.sample_logits(view(x), scalar(whole[0]), nullptr, nullptr, nullptr, &top_p);
  ctx.gather_rows(view(x), index, view(out));
  assert(whole[0] == 3 && out[0] == 4);
  RowPlan(ctx, view(std::array<int, 1>{{1}}), {2})
      .gather({view(std::vector<float>{8, 9})}, view(out));
  assert(out[0] == 9);

  empty_max(0, view(out));
  assert(out[0] == 0);
  empty_max(nullptr, view(out));
  assert(std::isinf(out[0]));
  const int8_t small = -3;
  empty_max(&small, view(out));
  assert(out[0] == -3);
  const int64_t exact = -(int64_t(1) << 60) - 1;
  empty_max(exact, view(whole));
  assert(whole[0] == exact);

  SpanOptions first, options;
  first.axis = 0;
  options = first;
  const std::vector<int> start{0}, end{4};
  ctx.span_reduce(view(x.data(), 4, 1), view(start), view(end), nullptr, view(out.data(), 1, 1));
  assert(out[0] == 10 && options.has_axis == 1 && options.axis == 0);
  rowcl_span_options plain = SpanOptions();
  plain.axis = 1;
  const Array all = view(x), from = view(start), into = view(out);
  assert(rowcl_span_reduce(ctx.get(), &all, &from, &from, nullptr, &into, nullptr, &plain) ==
         ROWCL_ERROR_VALUE);
"""

MISUSES = {
    "a temporary scalar in an Array": "Array t = scalar(0.8f);",
    "a temporary vector in an Array": "Array t = view(std::vector<float>{1});",
    "a const vector as an output": "ctx.copy_rows(view(x), view(x));",
    "a const pointer as an output": "ctx.copy_rows(view(x.data(), 4), view(x));",
    "a const optional output": "auto t = view(zero); ctx.flatnonzero(view(zero), &t);",
    "a const matrix of a plan": "RowPlan(ctx, view(zero), {4}).scatter({view(x)}, view(out));",
    "a temporary as an output": "ctx.copy_rows(view(std::vector<float>(4)), view(x));",
    "an Array as empty": "Array t = view(out); empty_max(&t, view(out));",
    "a long zero as empty": "empty_max(0L, view(out));",
}
COMPILE = "c++ -std=c++11 main.cc $(pkg-config --cflags --libs rowcl)"


def test_temporaries_numbers_and_axes_mean_what_they_say(shell, tmp_path):
    (tmp_path / "main.cc").write_text(PROGRAM % WORKS)
    shell(f"{COMPILE} -Wall -Wextra -pedantic -Werror -fsanitize=address && ./a.out")


@pytest.mark.parametrize("misuse", MISUSES)
def test_a_misuse_does_not_compile(shell, tmp_path, misuse):
    (tmp_path / "main.cc").write_text(PROGRAM % MISUSES[misuse])
    assert "main.cc:16" in shell(f"! {COMPILE} -fsyntax-only 2>&1")
