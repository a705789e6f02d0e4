//! Plain parameters: numbers, shapes and names.

use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt};
use rowcl::{DType, MAX_RANK, Nan, Negative, Op};

use crate::error::{Result, ensure, error};
use crate::foreign::{Object, foreign};

/// One from `low` to 2^`bits` - 1.
pub fn integer(name: &str, value: &Object, low: i128, bits: u32) -> Result<i128> {
    let number = match value.extract::<i64>() {
        Ok(number) => Some(number.into()),
        Err(_) => {
            let whole = value.call_method0("__index__");
            whole.map_err(|_| error!(Type(name), "{name} is {value:?}; it must be an integer"))?.extract().ok()
        }
    };
    let fitting = number.filter(|number| (low..1 << bits).contains(number));
    Ok(fitting.ok_or_else(|| error!(Value(name), "{name} is {value}; it must be from {low} to 2^{bits} - 1"))?)
}

pub fn signed(name: &str, value: &Object) -> Result<isize> {
    integer(name, value, i64::MIN.into(), 63).map(|number| number as isize)
}

pub fn extent(name: &str, value: &Object) -> Result<usize> {
    integer(name, value, 0, 63).map(|number| number as usize)
}

pub fn unsigned(name: &str, value: &Object) -> Result<u64> {
    integer(name, value, 0, 64).map(|number| number as u64)
}

/// A number that a float holds exactly.
pub fn real(name: &str, value: &Object) -> Result<f64> {
    let is_plain = value.is_instance_of::<PyFloat>() || value.is_instance_of::<PyInt>();
    if !is_plain {
        foreign(value.py(), "expect_constant")?.call1((name, value))?;
    }
    let is_single = || value.getattr("ndim").map_or(Ok(true), |rank| rank.eq(0)).unwrap_or(false);
    let number = value.extract::<f64>().ok().filter(|_| is_plain || is_single());
    let is_exact = !value.is_instance_of::<PyInt>() || value.eq(number)?;
    ensure!(is_exact, Value(name), "{name} is {value}, which a float64 cannot hold exactly");
    Ok(number.ok_or_else(|| error!(Type(name), "{name} is {value:?}; it must be a real number"))?)
}

/// One sequence, with a number for each axis.
pub fn several<T>(name: &str, values: &Object, each: fn(&str, &Object) -> Result<T>) -> Result<Vec<T>> {
    let mut numbers = Vec::new();
    for value in values.try_iter()? {
        ensure!(numbers.len() < MAX_RANK, Value(name), "{name} has too many axes; the limit is rank {MAX_RANK}");
        numbers.push(each(name, &value?)?);
    }
    Ok(numbers)
}

/// A parameter that Python passes as one of a few strings.
pub trait Named: Copy + PartialEq + 'static {
    const NAMES: &[(&str, Self)];

    #[inline]
    fn find(name: &str) -> Option<Self> {
        Self::NAMES.iter().find(|each| each.0 == name).map(|each| each.1)
    }

    /// For a default.
    #[inline]
    fn named(name: &str) -> Self {
        Self::find(name).expect("one of its names")
    }

    fn name(self) -> &'static str {
        Self::NAMES.iter().find(|each| each.1 == self).expect("a value that has a name").0
    }

    fn parse(name: &str, value: &Object) -> Result<Self> {
        let allowed = || Self::NAMES.iter().map(|each| format!("'{}'", each.0)).collect::<Vec<_>>().join(" or ");
        let found = value.extract().ok().and_then(Self::find);
        Ok(found.ok_or_else(|| error!(Value(name), "{name} is {value:?}; it must be {}", allowed()))?)
    }
}

/// Each declares the ops that one family of functions takes.
macro_rules! ops {
    ($($family:ident { $($name:literal => $op:ident),+ })+) => {$(
        #[derive(Clone, Copy, PartialEq)]
        pub struct $family(pub Op);

        impl Named for $family {
            const NAMES: &[(&str, Self)] = &[$(($name, Self(Op::$op))),+];
        }
    )+};
}

ops! {
    GatherOp { "copy" => Copy, "add" => Add, "mul" => Mul, "sum" => Add }
    ScatterOp { "copy" => Copy, "add" => Add, "min" => Min, "max" => Max, "mean" => Mean, "sum" => Add }
    SpanOp {
        "sum" => Sum, "mean" => Mean, "max" => Max, "min" => Min, "logsumexp" => LogSumExp,
        "var" => Var, "std" => Std, "prod" => Prod, "count" => Count, "first" => First, "last" => Last, "add" => Sum
    }
    ScanOp {
        "sum" => Sum, "prod" => Prod, "max" => Max, "min" => Min, "logsumexp" => LogSumExp, "count" => Count,
        "last" => Last, "add" => Sum
    }
}

impl Named for Nan {
    const NAMES: &[(&str, Self)] = &[("propagate", Self::Propagate), ("skip", Self::Skip)];
}

impl Named for Negative {
    const NAMES: &[(&str, Self)] =
        &[("error", Self::Error), ("wrap", Self::Wrap), ("skip", Self::Skip), ("zero", Self::Zero)];
}

impl Named for DType {
    const NAMES: &[(&str, Self)] = &[
        ("float32", Self::F32),
        ("float64", Self::F64),
        ("bfloat16", Self::BF16),
        ("float16", Self::F16),
        ("int64", Self::I64),
        ("int32", Self::I32),
        ("int16", Self::I16),
        ("int8", Self::I8),
        ("uint64", Self::U64),
        ("uint32", Self::U32),
        ("uint16", Self::U16),
        ("uint8", Self::U8),
        ("bool", Self::Bool),
        ("complex64", Self::C64),
        ("complex128", Self::C128),
    ];
}
