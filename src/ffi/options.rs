//! Structs that may grow in later releases, and the enums that several of them hold.

use std::ffi::c_void;

use bytemuck::Pod;

use super::status::{guard, rowcl_status};
use crate::error::{ensure, error};
use crate::{Array, ArrayMut, Family, Layout, Nan, Op, Result};

pub const ROWCL_OP_COPY: u32 = 0;
pub const ROWCL_OP_ADD: u32 = 1;
pub const ROWCL_OP_MUL: u32 = 2;
pub const ROWCL_OP_MIN: u32 = 3;
pub const ROWCL_OP_MAX: u32 = 4;
pub const ROWCL_OP_MEAN: u32 = 5;
/// The same op as `ROWCL_OP_ADD`.
pub const ROWCL_OP_SUM: u32 = 6;
pub const ROWCL_OP_LOGSUMEXP: u32 = 7;
/// The variance, divided by the count less `ddof`.
pub const ROWCL_OP_VAR: u32 = 8;
pub const ROWCL_OP_STD: u32 = 9;
pub const ROWCL_OP_PROD: u32 = 10;
/// The number of terms, as i64.
pub const ROWCL_OP_COUNT: u32 = 11;
pub const ROWCL_OP_FIRST: u32 = 12;
pub const ROWCL_OP_LAST: u32 = 13;

/// A NaN among the terms makes the result NaN.
pub const ROWCL_NAN_PROPAGATE: u32 = 0;
/// Each NaN element of `x` is left out, and has no gradient. With none left, a sum or a count is 0, a
/// product is 1, and any other result is NaN, unless `empty` is given.
pub const ROWCL_NAN_SKIP: u32 = 1;

/// No struct will ever be this large, so such a size is an uninitialised one.
const IMPOSSIBLE_SIZE: usize = 4096;

pub(super) fn op(code: u32) -> Result<Op> {
    Ok(match code {
        ROWCL_OP_COPY => Op::Copy,
        ROWCL_OP_ADD => Op::Add,
        ROWCL_OP_SUM => Op::Sum,
        ROWCL_OP_MUL => Op::Mul,
        ROWCL_OP_MIN => Op::Min,
        ROWCL_OP_MAX => Op::Max,
        ROWCL_OP_MEAN => Op::Mean,
        ROWCL_OP_LOGSUMEXP => Op::LogSumExp,
        ROWCL_OP_VAR => Op::Var,
        ROWCL_OP_STD => Op::Std,
        ROWCL_OP_PROD => Op::Prod,
        ROWCL_OP_COUNT => Op::Count,
        ROWCL_OP_FIRST => Op::First,
        ROWCL_OP_LAST => Op::Last,
        _ => return Err(error!(Value, "op is {code}, which is not an op")),
    })
}

pub(super) fn nan(code: u32) -> Result<Nan> {
    match code {
        ROWCL_NAN_PROPAGATE => Ok(Nan::Propagate),
        ROWCL_NAN_SKIP => Ok(Nan::Skip),
        _ => Err(error!(Value("nan"), "options.nan is {code}; it must be ROWCL_NAN_PROPAGATE or ROWCL_NAN_SKIP")),
    }
}

pub(super) fn flag(name: &str, value: u32) -> Result<bool> {
    ensure!(value <= 1, Value, "options.{name} is {value}; it must be 0 or 1");
    Ok(value == 1)
}

pub(super) fn axis(axis: i32, has_axis: u32) -> Result<Option<isize>> {
    let is_given = flag("has_axis", has_axis)?;
    ensure!(is_given || axis == 0, Value, "options.axis is {axis}, but options.has_axis is 0; set that to 1");
    Ok(is_given.then_some(axis as isize))
}

pub(super) fn expect_reserved(value: u32) -> Result<()> {
    ensure!(value == 0, Value, "options.reserved is {value}; it must be zero");
    Ok(())
}

/// A struct that starts with a `u32` size. `Pod` rules out implicit padding.
pub(super) trait Options: Pod {
    /// Its size in the first release. Every field since then defaults to zero.
    const FIRST_SIZE: usize = size_of::<Self>();

    fn defaults() -> Self;
}

fn expect_size<T>(name: &str, size: usize, first: usize) -> Result<()> {
    let known = size_of::<T>();
    ensure!(
        (first..IMPOSSIBLE_SIZE).contains(&size),
        Value,
        "{name} is {size}, which no release uses; this one's is {known}"
    );
    Ok(())
}

/// Fills the caller's struct of `size` bytes, at least `first`, with zeros in whatever this release
/// does not know.
///
/// # Safety
/// `into` must be NULL or have room for `size` bytes.
pub(super) unsafe fn write_sized<T: Pod>(name: &str, into: *mut T, [first, size]: [usize; 2], value: T) -> Result<()> {
    ensure!(!into.is_null(), Value, "{name} is NULL");
    expect_size::<T>("size", size, first)?;
    // SAFETY: the caller has `size` bytes there.
    unsafe {
        into.cast::<u8>().write_bytes(0, size);
        into.cast::<u8>().copy_from(bytemuck::bytes_of(&value).as_ptr(), size.min(size_of::<T>()));
    }
    Ok(())
}

/// # Safety
/// As for `write_sized`.
pub(super) unsafe fn init<T: Options>(options: *mut T, size: usize) -> rowcl_status {
    guard("options_init", None, || {
        let mut value = T::defaults();
        bytemuck::bytes_of_mut(&mut value)[..4].copy_from_slice(&(size as u32).to_ne_bytes());
        // SAFETY: passed on to the caller.
        unsafe { write_sized("options", options, [T::FIRST_SIZE, size], value) }
    })
}

/// # Safety
/// `options` must be NULL or have as many bytes as its first field says.
pub(super) unsafe fn read<T: Options>(options: *const T) -> Result<T> {
    if options.is_null() {
        return Ok(T::defaults());
    }
    // SAFETY: every options struct starts with its size.
    let size = unsafe { options.cast::<u32>().read_unaligned() } as usize;
    expect_size::<T>("options.struct_size", size, T::FIRST_SIZE)?;
    // SAFETY: the struct has that many bytes.
    let (known, later) =
        unsafe { std::slice::from_raw_parts(options.cast::<u8>(), size) }.split_at(size.min(size_of::<T>()));
    ensure!(
        later.iter().all(|&byte| byte == 0),
        Value,
        "options.struct_size is {size}, and fields past the {} bytes that this release knows are set",
        known.len()
    );
    let mut whole = T::zeroed();
    bytemuck::bytes_of_mut(&mut whole)[..known.len()].copy_from_slice(known);
    Ok(whole)
}

/// The `empty` of a reduction into `out`.
///
/// # Safety
/// `element` must be NULL, or point to one element of `out`'s type for `'a`.
pub(super) unsafe fn element<'a>(element: *const c_void, out: &ArrayMut) -> Result<Option<Array<'a>>> {
    let dtype = out.as_array().dtype();
    let is_given = !element.is_null() && dtype.family() != Family::Opaque;
    // SAFETY: passed on to the caller.
    is_given.then(|| unsafe { Array::from_raw(element, Layout::new(dtype, &[])) }).transpose()
}
