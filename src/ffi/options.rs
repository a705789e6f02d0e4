//! Structs that may grow in later releases, and the enums that several of them hold.

use std::ffi::c_void;

use bytemuck::Pod;

use super::status::{guard, rowcl_status};
use crate::error::{Result, ensure, error};
use crate::kernel::shared::Op;

pub const ROWCL_OP_COPY: u32 = 0;
pub const ROWCL_OP_ADD: u32 = 1;
pub const ROWCL_OP_MUL: u32 = 2;
pub const ROWCL_OP_MIN: u32 = 3;
pub const ROWCL_OP_MAX: u32 = 4;
pub const ROWCL_OP_MEAN: u32 = 5;
pub const ROWCL_OP_SUM: u32 = 6;

/// No struct will ever be this large, so such a size is an uninitialised one.
const IMPOSSIBLE_SIZE: usize = 4096;

pub fn op(code: u32) -> Result<Op> {
    Ok(match code {
        ROWCL_OP_COPY => Op::Copy,
        ROWCL_OP_ADD => Op::Add,
        ROWCL_OP_MUL => Op::Mul,
        ROWCL_OP_MIN => Op::Min,
        ROWCL_OP_MAX => Op::Max,
        ROWCL_OP_MEAN => Op::Mean,
        ROWCL_OP_SUM => Op::Sum,
        _ => return Err(error!(Value, "options.op is {code}, which is not an op")),
    })
}

pub fn flag(name: &str, value: u32) -> Result<bool> {
    ensure!(value <= 1, Value, "options.{name} is {value}; it must be 0 or 1");
    Ok(value == 1)
}

pub fn expect_reserved(value: u32) -> Result<()> {
    ensure!(value == 0, Value, "options.reserved is {value}; it must be zero");
    Ok(())
}

/// A struct that starts with a `u32` size. `Pod` rules out implicit padding.
///
/// Each has had one size so far. One that grows must go on accepting its earlier sizes here.
pub trait Options: Pod {
    fn defaults() -> Self;
}

fn expect_size<T>(name: &str, size: usize) -> Result<()> {
    let known = size_of::<T>();
    ensure!(
        (known..IMPOSSIBLE_SIZE).contains(&size),
        Value,
        "{name} is {size}, which no release uses; this one's is {known}"
    );
    Ok(())
}

/// Fills the caller's struct of `size` bytes, with zeros in whatever this release does not know.
///
/// # Safety
/// `into` must be NULL or have room for `size` bytes.
pub unsafe fn write_sized<T: Pod>(name: &str, into: *mut T, size: usize, value: T) -> Result<()> {
    ensure!(!into.is_null(), Value, "{name} is NULL");
    expect_size::<T>("size", size)?;
    // SAFETY: the caller has `size` bytes there, which is at least a T.
    unsafe {
        into.cast::<u8>().write_bytes(0, size);
        into.write_unaligned(value);
    }
    Ok(())
}

/// # Safety
/// As for `write_sized`.
pub unsafe fn init<T: Options>(options: *mut T, size: usize) -> rowcl_status {
    let mut value = T::defaults();
    bytemuck::bytes_of_mut(&mut value)[..4].copy_from_slice(&(size as u32).to_ne_bytes());
    // SAFETY: passed on to the caller.
    guard("options_init", None, || unsafe { write_sized("options", options, size, value) })
}

/// # Safety
/// `options` must be NULL or have as many bytes as its first field says.
pub unsafe fn read<T: Options>(options: *const T) -> Result<T> {
    if options.is_null() {
        return Ok(T::defaults());
    }
    // SAFETY: every options struct starts with its size.
    let size = unsafe { options.cast::<u32>().read_unaligned() } as usize;
    expect_size::<T>("options.struct_size", size)?;
    // SAFETY: the struct has that many bytes.
    let (known, later) = unsafe { std::slice::from_raw_parts(options.cast::<u8>(), size) }.split_at(size_of::<T>());
    ensure!(
        later.iter().all(|&byte| byte == 0),
        Value,
        "options.struct_size is {size}, and fields past the {} bytes that this release knows are set",
        known.len()
    );
    Ok(bytemuck::pod_read_unaligned(known))
}

/// The bits of the element of `size` bytes at `element`; zero for NULL.
///
/// # Safety
/// `element` must be NULL or point to that many bytes.
pub unsafe fn element_bits(element: *const c_void, size: i64) -> u64 {
    // SAFETY: passed on to the caller.
    unsafe {
        match size {
            _ if element.is_null() => 0,
            2 => element.cast::<u16>().read_unaligned().into(),
            4 => element.cast::<u32>().read_unaligned().into(),
            8 => element.cast::<u64>().read_unaligned(),
            // The operation is about to refuse the type.
            _ => 0,
        }
    }
}
