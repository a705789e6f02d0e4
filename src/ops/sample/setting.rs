//! Settings that may have a value for each row.

use crate::array::view::{Storage, Taken, View};
use crate::error::Result;
use crate::kernel::dtype::DType;
use crate::kernel::sample::Setting;
use crate::ops::primitive::reshape::reshaped;
use crate::runtime::call::Call;

/// An array of the batch's shape; or if the host knows its one value, a stand-in and those bits.
pub struct PerRow<'a> {
    pub view: View<'a>,
    bits: u64,
}

impl<'a> PerRow<'a> {
    pub fn new(given: Option<Taken<'_, 'a>>, batch: &[i64], default: u64) -> Result<Self> {
        let known = |bits| Ok(Self { view: View::absent(batch), bits });
        let Some(view) = given else { return known(default) };
        match (&view.storage, view.rank(), view.conversion) {
            (Storage::Host(span), 0, None) => known(span.integer() as u64),
            _ => Ok(Self { view: view.broadcast_to(batch)?, bits: 0 }),
        }
    }

    pub fn of_floats(given: Option<&View<'a>>, dtype: DType, batch: &[i64], default: u64) -> Result<Self> {
        given.map_or(Ok(()), View::expect_real)?;
        Self::new(given.map(|view| view.as_type(dtype)), batch, default)
    }

    /// `list` is from `as_lists`.
    pub fn in_kernel<'s>(&self, list: &'s View) -> Setting<'s> {
        Setting { list: list.as_list(), bits: self.bits }
    }
}

/// For the views of settings as the device sees them.
pub fn as_lists<'a, const N: usize>(call: &mut Call, placed: [&View<'a>; N]) -> Result<[View<'a>; N]> {
    let mut lists = placed.map(View::clone);
    for list in lists.iter_mut().filter(|list| list.rank() != 1) {
        *list = reshaped(call, list, &[list.count()])?;
    }
    Ok(lists)
}
