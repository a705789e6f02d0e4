//! Copies between host views and dense device memory. The gaps in a view are never touched.

use crate::call::Call;
use crate::cl::{HostSpan, Queue};
use crate::error::{Result, error};
use crate::view::{Dims, Storage, View};

/// Strided views travel through a host buffer of this size.
const CHUNK_BYTES: i64 = 1 << 22;

/// Uninitialised scratch memory that is laid out like `view`, without the gaps.
pub fn packed_twin(call: &mut Call, view: &View) -> Result<View> {
    let (twin, bytes) = view.packed(Storage::Nothing);
    let purpose = format!("a copy of {}", view.name);
    let memory = call.state.pool.take(&call.context.allocator, &purpose, bytes)?;
    Ok(View { storage: Storage::Device(memory), ..twin })
}

/// A view's contiguous runs of bytes, in the order that its packed twin holds them.
struct Runs {
    length: i64,
    extents: Dims,
    strides: Dims,
    position: Dims,
    offset: i64,
    /// How much of the current run has been handed out.
    used: i64,
}

impl Runs {
    fn of(view: &View) -> Self {
        let mut axes: Vec<_> = view.moving_axes().map(|(extent, stride)| (extent, stride.abs())).collect();
        axes.sort_by_key(|&(_, stride)| stride);
        let mut length = view.dtype.size();
        let joined = axes.iter().take_while(|&&(extent, stride)| {
            stride == length && {
                length *= extent;
                true
            }
        });
        let (extents, strides): (Dims, Dims) = axes[joined.count()..].iter().copied().unzip();
        let position = extents.iter().map(|_| 0).collect();
        Self { length, extents, strides, position, offset: view.reach().start, used: 0 }
    }

    fn total_bytes(&self) -> i64 {
        self.length * self.extents.iter().product::<i64>()
    }

    /// Pairs up the next bytes of the view with the parts of `chunk`.
    fn visit(&mut self, mut chunk: &mut [u8], mut copy: impl FnMut(usize, &mut [u8])) {
        while !chunk.is_empty() {
            let part;
            (part, chunk) = chunk.split_at_mut(chunk.len().min((self.length - self.used) as usize));
            copy((self.offset + self.used) as usize, part);
            self.used += part.len() as i64;
            if self.used == self.length {
                self.advance();
            }
        }
    }

    fn advance(&mut self) {
        self.used = 0;
        for axis in 0..self.extents.len() {
            self.position[axis] += 1;
            self.offset += self.strides[axis];
            if self.position[axis] < self.extents[axis] {
                return;
            }
            self.offset -= self.strides[axis] * self.extents[axis];
            self.position[axis] = 0;
        }
    }
}

fn ends<'a>(host: &View, twin: &'a View) -> Result<(HostSpan, &'a crate::cl::Mem)> {
    match (&host.storage, twin.memory()) {
        (Storage::Host(span), Some(memory)) => Ok((*span, &memory.mem)),
        _ => Err(error!(Internal, "{} was not staged", host.name)),
    }
}

fn in_chunks(bytes: i64, mut transfer: impl FnMut(usize, &mut [u8]) -> Result<()>) -> Result<()> {
    let mut chunk = vec![0; bytes.min(CHUNK_BYTES) as usize];
    (0..bytes as usize).step_by(chunk.len()).try_for_each(|offset| {
        let length = chunk.len().min(bytes as usize - offset);
        transfer(offset, &mut chunk[..length])
    })
}

pub fn upload(queue: &Queue, host: &View, twin: &View) -> Result<()> {
    let ((span, mem), mut runs) = (ends(host, twin)?, Runs::of(host));
    if runs.length == span.len() as i64 && runs.extents.is_empty() {
        return Ok(queue.write(mem, 0, span)?);
    }
    in_chunks(runs.total_bytes(), |offset, chunk| {
        runs.visit(chunk, |at, part| span.read(at, part));
        Ok(HostSpan::lend(chunk, |from| queue.write(mem, offset, from))?)
    })
}

pub fn download(queue: &Queue, twin: &View, host: &View) -> Result<()> {
    let ((span, mem), mut runs) = (ends(host, twin)?, Runs::of(host));
    if runs.length == span.len() as i64 && runs.extents.is_empty() {
        return Ok(queue.read(mem, 0, span)?);
    }
    in_chunks(runs.total_bytes(), |offset, chunk| {
        HostSpan::lend(chunk, |into| queue.read(mem, offset, into))?;
        runs.visit(chunk, |at, part| span.write(at, part));
        Ok(())
    })
}
