// How the gpu profile takes one whole vector through many widths.

#include "span/running.cl"

#if GPU
// Halves take twice the registers as sums.
#define BURST (LANES > 4 ? IN_FLIGHT / 2 : IN_FLIGHT)

// Takes one whole vector of a start through the widths from `width` to `last`, for which
// extend_node will do. The loads go out BURST at a time and then singly, and the addresses only
// step.
INLINE void extend_steadily(Running *running, const AllSpans *p, Address from, Address to,
                            long width, long last) {
  const SpanWidths *widths = &p->widths;
  long row = p->out.at.layout.row, shrink = widths->padded ? 0 : row;
  long step = widths->padded ? widths->width_stride : (widths->length - width + 1) * row;
#ifdef SUM
  Numbers earlier = width > FAN ? sum_waiting(running) : NO_TERMS;
#endif
  int left = (int)(last - width + 1);
  UNROLLED for (int burst = BURST; burst > 0; burst /= BURST) {
    ROLLED for (; left >= burst; left -= burst) {
      Packed terms[BURST];
      UNROLLED for (int i = 0; i < BURST; i++)
        if (i < burst) terms[i] = *(global Packed *)from, from += p->x.layout.row;
      UNROLLED for (int i = 0; i < BURST; i++) {
        if (i >= burst) continue;
        extend_node(running, term_of(unpack(terms[i]), p->op));
#ifdef SUM
        *(global Packed *)to = pack(encode(plus(earlier, running->recent)));
#else
        *(global Packed *)to = pack(result(running, 1, p->op));
#endif
        to += step;
        step -= shrink;
      }
    }
  }
}
#endif
