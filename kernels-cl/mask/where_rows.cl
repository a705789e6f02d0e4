// `where` with a condition that is constant along each row, so that only the chosen row is read.

#include "shared/transfer.cl"

#include "mask/where.cl"

INLINE Route locate(const Job *job, long row) {
  Matrix src = either(*cell(job->cond, row, 0) != 0, job->a, job->b);
  Route route = route_between(job->out, row, src, row);
  // In place, a row that is already there is neither read nor written.
  route.live = route.src != route.out;
  return route;
}
