//! Copies between host views and dense device memory. The gaps in a view are never touched.

use super::call::Call;
use super::clashes::Access;
use super::memory::Allocator;
use crate::array::memory::Memory;
use crate::array::view::{Storage, View};
use crate::backend::span::{HostSpan, Stripes};
use crate::error::{Result, collect};

/// Drivers copy rectangles that are narrower than this more slowly than the host packs them.
const NARROWEST_RECTANGLE: i64 = 64;

/// Uninitialised scratch memory that is laid out like `view`, without the gaps.
pub fn packed_twin(call: &mut Call, view: &View) -> Result<View<'static>> {
    let (twin, bytes) = view.packed();
    with_memory(call, twin, bytes)
}

fn with_memory(call: &mut Call, twin: View<'static>, bytes: i64) -> Result<View<'static>> {
    let memory = call.scratch_for(&format!("a copy of {}", twin.name), bytes)?;
    Ok(View { storage: Storage::Device(memory), ..twin })
}

/// A view's contiguous stretches of bytes, in the order that its packed twin holds them.
struct Stretches {
    first: i64,
    length: i64,
    /// Extents and strides, fastest first.
    axes: Vec<(i64, i64)>,
}

impl Stretches {
    fn of(view: &View) -> Self {
        let mut axes: Vec<_> = view.moving_axes().map(|(extent, stride)| (extent, stride.abs())).collect();
        axes.sort_by_key(|&(_, stride)| stride);
        axes.insert(0, (view.dtype.size(), 1));
        axes.dedup_by(|&mut (extent, stride), kept| {
            let follows_on = stride == kept.0 * kept.1;
            kept.0 *= if follows_on { extent } else { 1 };
            follows_on
        });
        Self { first: view.reach().start, length: axes.remove(0).0, axes }
    }

    fn bytes(&self) -> i64 {
        self.axes.iter().fold(self.length, |bytes, (extent, _)| bytes * extent)
    }

    /// If one command can move them all.
    fn as_stripes<'a>(&self, span: HostSpan<'a>) -> Option<Stripes<'a>> {
        let (count, pitch) = match self.axes[..] {
            [] => (1, self.length),
            [(count, pitch)] if (NARROWEST_RECTANGLE..pitch).contains(&self.length) => (count, pitch),
            _ => return None,
        };
        let span = span.part(self.first as usize, ((count - 1) * pitch + self.length) as usize);
        Some(Stripes { span, length: self.length as usize, pitch: pitch as usize })
    }
}

fn visit(axes: &[(i64, i64)], offset: i64, each: &mut impl FnMut(usize)) {
    match axes {
        [] => each(offset as usize),
        [faster @ .., (extent, stride)] => (0..*extent).for_each(|i| visit(faster, offset + i * stride, each)),
    }
}

/// A host array and its copy on the device. No transfer waits, so this must outlive the call's wait.
pub struct Staged<'a> {
    host: View<'a>,
    span: HostSpan<'a>,
    pub access: Access,
    pub twin: View<'static>,
    /// Those of the whole array, or of each of `rows`.
    stretches: Stretches,
    /// Where the rows that travel lie, from row 0.
    rows: Option<Vec<i64>>,
    sent: Vec<u8>,
    received: Vec<u8>,
}

impl<'a> Staged<'a> {
    pub fn whole(call: &mut Call, host: &View<'a>, span: HostSpan<'a>, access: Access) -> Result<Self> {
        let twin = packed_twin(call, host)?;
        let stretches = Stretches::of(host);
        Ok(Self { host: host.clone(), span, access, twin, stretches, rows: None, sent: vec![], received: vec![] })
    }

    /// The twin has only these rows.
    pub fn of_rows(call: &mut Call, host: &View<'a>, span: HostSpan<'a>, access: Access, rows: &[i64]) -> Result<Self> {
        let row = host.rows(0, 0, 1);
        let (mut twin, bytes) = row.packed();
        (twin.shape[0], twin.strides[0]) = (rows.len() as i64, bytes);
        let twin = with_memory(call, twin, bytes * rows.len() as i64)?;
        let stretches = Stretches::of(&row);
        let rows = Some(collect(rows.iter().map(|row| row * host.strides[0]))?);
        Ok(Self { host: host.clone(), span, access, twin, stretches, rows, sent: vec![], received: vec![] })
    }

    /// An input of one axis, whose twin gets these elements in place of its own.
    pub fn replaced(call: &mut Call, host: &View<'a>, span: HostSpan<'a>, sent: Vec<u8>) -> Result<Self> {
        let dense = View::dense(host.name, Storage::Nothing, host.dtype, &host.shape);
        Ok(Self { sent, ..Self::whole(call, &dense, span, Access::Read)? })
    }

    fn memory(&self) -> &Memory {
        self.twin.memory().expect("a twin on the device")
    }

    /// An update of the whole array is compared with what was sent, so it goes through a copy.
    fn direct(&self) -> Option<Stripes<'a>> {
        self.stretches.as_stripes(self.span).filter(|_| self.rows.is_none() && self.access != Access::Update)
    }

    fn room(&self) -> Result<Vec<u8>> {
        let bytes = self.stretches.bytes() as usize * self.rows.as_ref().map_or(1, Vec::len);
        collect(std::iter::repeat_n(0, bytes))
    }

    /// Gives each stretch, and where the twin has it.
    fn each_stretch(&self, mut each: impl FnMut(HostSpan, std::ops::Range<usize>)) {
        let Stretches { first, length, axes } = &self.stretches;
        let mut next = 0;
        for row in self.rows.as_deref().unwrap_or(&[0]) {
            visit(axes, first + row, &mut |offset| {
                each(self.span.part(offset, *length as usize), next..next + *length as usize);
                next += *length as usize;
            });
        }
    }

    pub fn send(&mut self, allocator: &Allocator) -> Result<()> {
        if self.sent.is_empty() {
            if let Some(stripes) = self.direct() {
                return allocator.send(self.memory(), 0, stripes, false);
            }
            let mut packed = self.room()?;
            self.each_stretch(|stretch, place| HostSpan::of_mut(&mut packed[place]).copy_from(stretch));
            self.sent = packed;
        }
        allocator.send(self.memory(), 0, Stripes::whole(HostSpan::of(&self.sent)), false)
    }

    /// From now on only the first `count` elements of a list travel.
    pub fn shorten(&mut self, count: i64) {
        (self.host, self.twin) = (self.host.rows(0, 1, count), self.twin.rows(0, 1, count));
        self.stretches = Stretches::of(&self.host);
    }

    /// Once it has waited, the caller must `unpack`.
    pub fn fetch(&mut self, allocator: &Allocator) -> Result<()> {
        if self.twin.is_empty() {
            return Ok(());
        }
        let offset = self.twin.reach().start as usize;
        if let Some(stripes) = self.direct() {
            return allocator.receive(self.memory(), offset, stripes, false);
        }
        self.received = self.room()?;
        let memory = self.twin.memory().expect("a twin on the device");
        allocator.receive(memory, offset, Stripes::whole(HostSpan::of_mut(&mut self.received)), false)
    }

    pub fn unpack(&self) {
        if self.received.is_empty() {
            return;
        }
        let size = self.host.dtype.size() as usize;
        self.each_stretch(|stretch, place| {
            let received = &self.received[place.clone()];
            if self.access != Access::Update {
                return stretch.copy_from(HostSpan::of(received));
            }
            // What has not changed may be someone else's, who may have changed it meanwhile.
            for (i, (new, old)) in received.chunks(size).zip(self.sent[place].chunks(size)).enumerate() {
                if new != old {
                    stretch.part(i * size, size).copy_from(HostSpan::of(new));
                }
            }
        });
    }
}
