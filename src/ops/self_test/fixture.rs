//! Arrays with fixed contents, and digests of results.

use std::cell::Cell;
use std::ops::Range;
use std::sync::Arc;

use half::{bf16, f16};

use crate::array::view::{Storage, View, dims};
use crate::backend::span::HostSpan;
use crate::error::{Result, collect};
use crate::kernel::dtype::DType;
use crate::kernel::reductions::Op;
use crate::runtime::buffer::Buffer;
use crate::runtime::context::Context;

/// The bytes of each array's slot.
const SLOT_BYTES: usize = 1 << 19;
const SLOTS: usize = 6;

/// Room for the arrays of one case.
pub struct Fixture<'a> {
    pub context: &'a Arc<Context>,
    pub dtype: DType,
    /// Arrays are in column-major order, with the same values.
    pub is_transposed: Cell<bool>,
    /// Without one, arrays are in host memory.
    buffer: Option<Buffer>,
    host: HostSpan<'a>,
    used: Cell<usize>,
}

fn mixed(seed: u64, value: u64) -> u64 {
    let product = (seed ^ value).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (product ^ product >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9).rotate_right(32)
}

fn encode(dtype: DType, value: f64, bytes: &mut Vec<u8>) {
    match dtype {
        DType::F16 => bytes.extend(f16::from_f32(value as f32).to_ne_bytes()),
        DType::BF16 => bytes.extend(bf16::from_f32(value as f32).to_ne_bytes()),
        DType::F32 => bytes.extend((value as f32).to_ne_bytes()),
        DType::F64 => bytes.extend(value.to_ne_bytes()),
        DType::I32 => bytes.extend((value as i32).to_ne_bytes()),
        DType::I64 => bytes.extend((value as i64).to_ne_bytes()),
        _ => bytes.push(value as u8),
    }
}

/// Runs `body` with its arrays in a buffer, or else in host memory.
pub fn with_fixture<T>(
    context: &Arc<Context>,
    dtype: DType,
    in_buffer: bool,
    body: impl FnOnce(&Fixture) -> Result<T>,
) -> Result<T> {
    let buffer = in_buffer.then(|| Buffer::new(context, (SLOTS * SLOT_BYTES) as i64)).transpose()?;
    let mut words = collect(std::iter::repeat_n(0u64, if in_buffer { 0 } else { SLOTS * SLOT_BYTES / 8 }))?;
    body(&Fixture {
        context,
        dtype,
        is_transposed: false.into(),
        buffer,
        host: HostSpan::of_mut(&mut words),
        used: Cell::new(0),
    })
}

impl Fixture<'_> {
    pub fn computes(&self, op: Op) -> bool {
        self.dtype.is_float() || !op.needs_floats()
    }

    /// Ends the life of all arrays so far.
    pub fn clear(&self) {
        self.used.set(0);
    }

    /// The row-major position of each element, in the order of memory.
    fn positions(&self, shape: &[i64]) -> impl Iterator<Item = i64> {
        let count = shape.iter().product();
        let rows = if shape.len() == 2 && self.is_transposed.get() { shape[0] } else { 1 };
        (0..count).map(move |i| i % rows * (count / rows) + i / rows)
    }

    /// `value` makes each element of 64 random bits, which follow from its slot and position.
    fn array(&self, dtype: DType, shape: &[i64], value: impl Fn(u64) -> f64) -> Result<View<'_>> {
        let slot = self.used.replace(self.used.get() + 1);
        let mut bytes = Vec::new();
        let mut view = View::dense("array", Storage::Nothing, dtype, shape);
        if let (&[rows, _], true) = (shape, self.is_transposed.get()) {
            view.strides = dims(&[dtype.size(), rows * dtype.size()]);
        }
        self.positions(shape).for_each(|i| encode(dtype, value(mixed((slot as u64) << 32, i as u64)), &mut bytes));
        assert!(bytes.len() <= SLOT_BYTES);
        let offset = slot * SLOT_BYTES;
        let contents = HostSpan::of(&bytes);
        let Some(buffer) = &self.buffer else {
            let span = self.host.part(offset, bytes.len());
            span.copy_from(contents);
            return Ok(View { storage: Storage::Host(span), ..view });
        };
        buffer.write(offset as i64, contents)?;
        Ok(View { offset: offset as i64, storage: Storage::Device(buffer.memory.clone()), ..view })
    }

    /// Of both signs, and such that floats round at every step.
    pub fn numbers(&self, shape: &[i64]) -> Result<View<'_>> {
        let scale = if self.dtype.is_float() { 1.0 } else { 1000.0 };
        self.array(self.dtype, shape, |bits| (bits as i64 >> 11) as f64 / (1u64 << 52) as f64 * scale)
    }

    /// Of floats, about one in eight is NaN.
    pub fn numbers_with_gaps(&self, shape: &[i64]) -> Result<View<'_>> {
        let has_gaps = self.dtype.is_float();
        self.array(
            self.dtype,
            shape,
            |bits| if has_gaps && bits % 8 == 0 { f64::NAN } else { (bits % 9973) as f64 / 97.0 },
        )
    }

    pub fn weights(&self, shape: &[i64]) -> Result<View<'_>> {
        self.array(if self.dtype.is_float() { self.dtype } else { DType::F32 }, shape, |bits| (bits % 100) as f64)
    }

    pub fn fractions(&self, shape: &[i64]) -> Result<View<'_>> {
        self.array(DType::F32, shape, |bits| (bits % 1000) as f64 / 1000.0)
    }

    pub fn indexes(&self, shape: &[i64], range: Range<u64>) -> Result<View<'_>> {
        self.array(DType::I64, shape, |bits| (range.start + bits % (range.end - range.start)) as f64)
    }

    /// Of a type that every other can hold.
    pub fn small(&self, shape: &[i64]) -> Result<View<'_>> {
        self.array(DType::U8, shape, |bits| (bits % 200) as f64)
    }

    pub fn mask(&self, shape: &[i64]) -> Result<View<'_>> {
        self.array(DType::Bool, shape, |bits| (bits % 2) as f64)
    }

    /// Of one of its arrays. Leaves alone any fault that the context keeps.
    pub fn digest(&self, array: &View) -> Result<u32> {
        let mut bytes = vec![0u8; (array.count() * array.dtype.size()) as usize];
        let into = HostSpan::of_mut(&mut bytes);
        match (&array.storage, &self.buffer) {
            (Storage::Host(span), _) => into.copy_from(*span),
            (_, Some(buffer)) => buffer.copy_out(array.offset, into)?,
            _ => {}
        }
        let mut elements: Vec<_> =
            self.positions(&array.shape).zip(bytes.chunks(array.dtype.size() as usize)).collect();
        elements.sort_unstable_by_key(|element| element.0);
        Ok(elements.iter().flat_map(|element| element.1).fold(0, |digest, &byte| mixed(digest, byte.into())) as u32)
    }
}
