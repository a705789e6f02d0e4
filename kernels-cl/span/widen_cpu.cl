// How the cpu profile takes whole vectors of a strip from one width to the next.

#include "span/running.cl"

#if !GPU

// Streams `count` vectors to an address that is not aligned to one.
INLINE void stream_shifted(Address to, const WORD *words, int count) {
  int i = 0;
  ROLLED for (; !IS_ALIGNED(to + i * SIZE, Words); i++)
    ((global WORD *)to)[i] = words[i];
  ROLLED for (; i + LANES <= count * LANES; i += LANES)
    stream_words(to + i * SIZE,
                 ((const struct __attribute__((packed)) { Words all; } *)(words + i))->all);
  ROLLED for (; i < count * LANES; i++)
    ((global WORD *)to)[i] = words[i];
}

// Takes `count` whole, contiguous vectors to this width. The next call will write to `next`.
INLINE void extend_whole(Running *running, int count, Address from, Address to, Address next,
                         long width, long op, long tier) {
  bool streaming = tier == TIER_STREAMING;
  // The same steps, without the branches that the usual case never takes.
  if (!streaming && op != OP_MEAN && width < FAN) {
    // Prefetching what is about to be stored is as cheap as asking whether to.
    if (tier == TIER_CACHE) next = to;
    ROLLED for (int v = 0; v < count; v++) {
      PREFETCH(next + v * sizeof(Words));
      Numbers term = term_of(LOAD_WHOLE(from + v * sizeof(Words), WORD), op);
      running[v].recent = RARELY(width == 1) ? term : joined(running[v].recent, term);
      STORE_WHOLE(to + v * sizeof(Words), WORD, result(running + v, 1, op));
    }
    return;
  }
  if (!streaming && op != OP_MEAN && width % FAN != 0) {
    for (int v = 0; v < count; v++) {
      PREFETCH(next + v * sizeof(Words));
      extend_node(running + v, term_of(LOAD_WHOLE(from + v * sizeof(Words), WORD), op));
      STORE_WHOLE(to + v * sizeof(Words), WORD, result(running + v, width, op));
    }
    return;
  }
  Words shifted[STRIP];
  bool shifting = streaming && !IS_ALIGNED(to, Words);
  if (shifting) {
    PREFETCH(next);
    PREFETCH(next + count * sizeof(Words));
  }
  for (int v = 0; v < count; v++) {
    extend(running + v, width, term_of(LOAD_WHOLE(from + v * sizeof(Words), WORD), op));
    Words words = result(running + v, width, op);
    if (!streaming) PREFETCH(next + v * sizeof(Words));
    if (shifting)
      shifted[v] = words;
    else if (streaming)
      stream_words(to + v * sizeof(Words), words);
    else
      STORE_WHOLE(to + v * sizeof(Words), WORD, words);
  }
  if (shifting) stream_shifted(to, (const WORD *)shifted, count);
}

#endif
