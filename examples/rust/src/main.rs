//! A gather through the C ABI's functions, and then a refused one.

use std::ffi::CStr;
use std::mem::MaybeUninit;
use std::ptr::{null, null_mut};

use rowcl::*;

fn vector<T>(values: *mut [T], dtype: u32) -> rowcl_array {
    let (mut shape, mut strides) = ([0; ROWCL_MAX_RANK], [0; ROWCL_MAX_RANK]);
    (shape[0], strides[0]) = (values.len() as i64, 1);
    let host = values.cast();
    rowcl_array { host, buffer: null_mut(), byte_offset: 0, dtype, rank: 1, shape, strides, reserved: [0; 2] }
}

fn checked(status: rowcl_status) -> Result<(), String> {
    // SAFETY: the message lasts until this thread's next call.
    let message = || unsafe { CStr::from_ptr(rowcl_last_error()) }.to_string_lossy().into_owned();
    if status == ROWCL_OK { Ok(()) } else { Err(message()) }
}

fn gather(ctx: &rowcl_context, table: &[f32], rows: &[i64]) -> Result<Vec<f32>, String> {
    let mut picked = vec![0.0; rows.len()];
    let src = vector((&raw const *table).cast_mut(), ROWCL_F32);
    let index = vector((&raw const *rows).cast_mut(), ROWCL_I64);
    let out = vector(picked.as_mut_slice(), ROWCL_F32);
    // SAFETY: the three arrays outlive the call, and it writes only to `out`.
    checked(unsafe { rowcl_gather_rows(Some(ctx), Some(&src), Some(&index), Some(&out), null()) })?;
    Ok(picked)
}

fn main() -> Result<(), String> {
    let mut ctx = MaybeUninit::uninit();
    // SAFETY: a call that succeeds sets `ctx`, which is destroyed after its last use.
    unsafe {
        checked(rowcl_context_create(null(), Some(&mut ctx)))?;
        let ctx = ctx.assume_init();
        println!("{:?}", gather(&*ctx, &[1.0, 2.0, 3.0], &[2, 0]));
        println!("{:?}", gather(&*ctx, &[1.0, 2.0, 3.0], &[2, 7]));
        rowcl_context_destroy(ctx);
    }
    Ok(())
}
