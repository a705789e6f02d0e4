//! Plain parameters: numbers, shapes and names.

use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt};
use rowcl::array::view::{Dims, MAX_RANK};
use rowcl::error::{ensure, error};
use rowcl::kernel::dtype::DType;
use rowcl::kernel::rows::Negative;
use rowcl::kernel::shared::Op;

use crate::error::Result;
use crate::ndarray::foreign;

pub type Object<'py> = Bound<'py, PyAny>;

/// `None` stands for the default, which the function's text signature shows.
pub type Given<'a, 'py> = Option<&'a Object<'py>>;

fn integer(name: &str, value: &Object, low: i128, bits: u32) -> Result<i128> {
    let number = match value.extract::<i64>() {
        Ok(number) => Some(number.into()),
        Err(_) => {
            let whole = value.call_method0("__index__");
            whole.map_err(|_| error!(Type, "{name} is {value:?}; it must be an integer"))?.extract().ok()
        }
    };
    let fitting = number.filter(|number| (low..1 << bits).contains(number));
    Ok(fitting.ok_or_else(|| error!(Value, "{name} is {value}; it must be from {low} to 2^{bits} - 1"))?)
}

pub fn signed(name: &str, value: &Object) -> Result<i64> {
    integer(name, value, i64::MIN.into(), 63).map(|number| number as i64)
}

pub fn extent(name: &str, value: &Object) -> Result<i64> {
    integer(name, value, 0, 63).map(|number| number as i64)
}

/// 0 by default.
pub fn unsigned(name: &str, value: Given) -> Result<u64> {
    value.map_or(Ok(0), |value| integer(name, value, 0, 64).map(|number| number as u64))
}

pub fn axis(value: Given) -> Result<Option<i64>> {
    value.map(|value| signed("axis", value)).transpose()
}

pub fn flag(value: Given, default: bool) -> Result<bool> {
    Ok(value.map_or(Ok(default), |value| value.is_truthy())?)
}

pub fn alpha(value: Given) -> Result<f64> {
    let Some(value) = value else { return Ok(1.0) };
    if !(value.is_instance_of::<PyFloat>() || value.is_instance_of::<PyInt>()) {
        foreign(value.py(), "expect_constant")?.call1(("alpha", value))?;
    }
    let is_single = |value: &Object| value.getattr("ndim").map_or(Ok(true), |rank| rank.eq(0));
    let number = value.extract::<f64>().ok().filter(|_| {
        value.is_instance_of::<PyFloat>() || value.is_instance_of::<PyInt>() || is_single(value).unwrap_or(false)
    });
    let is_exact = !value.is_instance_of::<PyInt>() || value.eq(number)?;
    ensure!(is_exact, Value, "alpha is {value}, which a float64 cannot hold exactly");
    Ok(number.ok_or_else(|| error!(Type, "alpha is {value:?}; it must be a real number"))?)
}

/// One sequence, of at most `MAX_RANK` numbers.
pub fn several(name: &str, values: &Object, each: fn(&str, &Object) -> Result<i64>) -> Result<Dims> {
    let mut numbers = Dims::new();
    for value in values.try_iter()? {
        ensure!(numbers.len() < MAX_RANK, Value, "{name} has too many axes; the limit is rank {MAX_RANK}");
        numbers.push(each(name, &value?)?);
    }
    Ok(numbers)
}

/// The first is the default.
pub fn one_of<T: Copy>(name: &str, value: Given, choices: &[(&str, T)]) -> Result<T> {
    let Some(value) = value else { return Ok(choices[0].1) };
    let text = value.extract::<&str>().unwrap_or_default();
    let allowed = || choices.iter().map(|choice| format!("'{}'", choice.0)).collect::<Vec<_>>().join(" or ");
    let found = choices.iter().find(|choice| choice.0 == text);
    Ok(found.ok_or_else(|| error!(Value, "{name} is {value:?}; it must be {}", allowed()))?.1)
}

pub const GATHER_OPS: &[(&str, Op)] = &[("copy", Op::Copy), ("add", Op::Add), ("mul", Op::Mul), ("sum", Op::Add)];
pub const SCATTER_OPS: &[(&str, Op)] =
    &[("copy", Op::Copy), ("add", Op::Add), ("min", Op::Min), ("max", Op::Max), ("mean", Op::Mean), ("sum", Op::Add)];
pub const SPAN_OPS: &[(&str, Op)] = &[
    ("sum", Op::Sum),
    ("mean", Op::Mean),
    ("max", Op::Max),
    ("min", Op::Min),
    ("logsumexp", Op::LogSumExp),
    ("var", Op::Var),
    ("std", Op::Std),
    ("prod", Op::Prod),
    ("add", Op::Sum),
];
pub const NEGATIVES: &[(&str, Negative)] =
    &[("error", Negative::Error), ("wrap", Negative::Wrap), ("skip", Negative::Skip), ("zero", Negative::Zero)];
pub const TYPE_NAMES: &[(&str, DType)] = &[
    ("float32", DType::F32),
    ("float64", DType::F64),
    ("bfloat16", DType::BF16),
    ("float16", DType::F16),
    ("int64", DType::I64),
    ("int32", DType::I32),
    ("int16", DType::I16),
    ("int8", DType::I8),
    ("uint64", DType::U64),
    ("uint32", DType::U32),
    ("uint16", DType::U16),
    ("uint8", DType::U8),
    ("bool", DType::Bool),
    ("complex64", DType::C64),
    ("complex128", DType::C128),
];
