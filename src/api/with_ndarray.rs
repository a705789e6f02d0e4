//! Views of the `ndarray` crate's arrays. One of more than `MAX_RANK` axes is an error.

use ndarray::{ArrayBase, ArrayView, ArrayViewMut, Data, DataMut, Dimension};

use super::array::{Array, ArrayMut};
use super::element::{Element, Number};
use super::layout::Layout;
use crate::error::{Error, Result};

impl<'a, T: Element, D: Dimension> TryFrom<ArrayView<'a, T, D>> for Array<'a> {
    type Error = Error;

    fn try_from(view: ArrayView<'a, T, D>) -> Result<Self> {
        let layout = Layout::new(T::DTYPE, view.shape()).strides(view.strides());
        // SAFETY: these are the elements that the view borrows for 'a.
        unsafe { Self::from_raw(view.as_ptr().cast(), layout) }
    }
}

impl<'a, T: Number, D: Dimension> TryFrom<ArrayViewMut<'a, T, D>> for ArrayMut<'a> {
    type Error = Error;

    fn try_from(mut view: ArrayViewMut<'a, T, D>) -> Result<Self> {
        let first = view.as_mut_ptr();
        let layout = Layout::new(T::DTYPE, view.shape()).strides(view.strides());
        // SAFETY: these are the elements that the view alone borrows for 'a, and any bits are a number.
        unsafe { Ok(Self::from_array(Array::from_raw(first.cast_const().cast(), layout)?)) }
    }
}

impl<'a, T: Element, S: Data<Elem = T>, D: Dimension> TryFrom<&'a ArrayBase<S, D>> for Array<'a> {
    type Error = Error;

    fn try_from(array: &'a ArrayBase<S, D>) -> Result<Self> {
        array.view().try_into()
    }
}

impl<'a, T: Number, S: DataMut<Elem = T>, D: Dimension> TryFrom<&'a mut ArrayBase<S, D>> for ArrayMut<'a> {
    type Error = Error;

    fn try_from(array: &'a mut ArrayBase<S, D>) -> Result<Self> {
        array.view_mut().try_into()
    }
}
