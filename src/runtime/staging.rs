//! Copies between host views and dense device memory. The gaps in a view are never touched.

use super::call::Call;
use super::memory::Allocator;
use crate::array::memory::Memory;
use crate::array::view::{Dims, Storage, View};
use crate::backend::span::HostSpan;
use crate::error::{Result, collect, error};

/// Strided views travel through a host buffer of this size.
const CHUNK_BYTES: i64 = 1 << 22;

/// Uninitialised scratch memory that is laid out like `view`, without the gaps.
pub fn packed_twin(call: &mut Call, view: &View) -> Result<View<'static>> {
    let (twin, bytes) = view.packed();
    let memory = call.scratch_for(&format!("a copy of {}", view.name), bytes)?;
    Ok(View { storage: Storage::Device(memory), ..twin })
}

/// A view's contiguous stretches of bytes, in the order that its packed twin holds them.
struct Stretches {
    length: i64,
    extents: Dims,
    strides: Dims,
    position: Dims,
    offset: i64,
    /// How much of the current stretch has been handed out.
    used: i64,
}

impl Stretches {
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

fn ends<'a>(host: &'a View, twin: &'a View) -> Result<(HostSpan<'a>, &'a Memory)> {
    match (&host.storage, twin.memory()) {
        (Storage::Host(span), Some(memory)) => Ok((*span, memory)),
        _ => Err(error!(Internal, "{} was not staged", host.name)),
    }
}

fn in_chunks(bytes: i64, mut transfer: impl FnMut(usize, &mut [u8]) -> Result<()>) -> Result<()> {
    let mut chunk = collect(std::iter::repeat_n(0, bytes.min(CHUNK_BYTES) as usize))?;
    (0..bytes as usize).step_by(chunk.len()).try_for_each(|offset| {
        let length = chunk.len().min(bytes as usize - offset);
        transfer(offset, &mut chunk[..length])
    })
}

pub fn upload(allocator: &Allocator, host: &View, twin: &View) -> Result<()> {
    let ((span, mem), mut stretches) = (ends(host, twin)?, Stretches::of(host));
    if stretches.length == span.len() as i64 && stretches.extents.is_empty() {
        return allocator.write(mem, 0, span);
    }
    in_chunks(stretches.total_bytes(), |offset, chunk| {
        stretches.visit(chunk, |at, part| {
            let len = part.len();
            HostSpan::of_mut(part).copy_from(span.part(at, len))
        });
        allocator.write(mem, offset, HostSpan::of(chunk))
    })
}

pub fn download(allocator: &Allocator, twin: &View, host: &View) -> Result<()> {
    let ((span, mem), mut stretches) = (ends(host, twin)?, Stretches::of(host));
    if stretches.length == span.len() as i64 && stretches.extents.is_empty() {
        return allocator.read(mem, 0, span);
    }
    in_chunks(stretches.total_bytes(), |offset, chunk| {
        allocator.read(mem, offset, HostSpan::of_mut(chunk))?;
        stretches.visit(chunk, |at, part| span.part(at, part.len()).copy_from(HostSpan::of(part)));
        Ok(())
    })
}
