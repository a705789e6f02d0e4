//! The types of parameters, and how each is extracted from Python's object. `#[operation]` calls these.

use std::ops::Deref;

use pyo3::prelude::*;
use rowcl::{DType, Family, Op};

use crate::call::{Call, Role, Survey, is_literal};
use crate::classes::Groups;
use crate::error::{Result, ensure};
use crate::foreign::{Object, foreign};
use crate::operand::{Operand, Target, Type};
use crate::parameters::{self, Named};

pub trait Argument<'a, 'py>: Sized {
    /// Notes the arrays in `value`, before the call starts. A plain parameter has none.
    #[inline]
    fn survey(_survey: &mut Survey<'py>, _value: &Object<'py>) -> Result<()> {
        Ok(())
    }

    fn extract(call: &mut Call<'py>, name: &'static str, value: &'a Object<'py>) -> Result<Self>;
}

impl<'a, 'py, T: Argument<'a, 'py>> Argument<'a, 'py> for Option<T> {
    #[inline]
    fn survey(survey: &mut Survey<'py>, value: &Object<'py>) -> Result<()> {
        T::survey(survey, value)
    }

    #[inline]
    fn extract(call: &mut Call<'py>, name: &'static str, value: &'a Object<'py>) -> Result<Self> {
        T::extract(call, name, value).map(Some)
    }
}

impl<'py, T: Named> Argument<'_, 'py> for T {
    fn extract(_: &mut Call<'py>, name: &'static str, value: &Object<'py>) -> Result<Self> {
        T::parse(name, value)
    }
}

/// One that the function reads by itself.
impl<'a, 'py> Argument<'a, 'py> for &'a Object<'py> {
    fn extract(_: &mut Call<'py>, _: &'static str, value: &'a Object<'py>) -> Result<Self> {
        Ok(value)
    }
}

macro_rules! plain_arguments {
    ($($type:ty => $parse:expr;)+) => {$(
        impl<'py> Argument<'_, 'py> for $type {
            fn extract(_: &mut Call<'py>, name: &'static str, value: &Object<'py>) -> Result<Self> {
                $parse(name, value)
            }
        }
    )+};
}

plain_arguments! {
    isize => parameters::signed;
    usize => parameters::extent;
    u64 => parameters::unsigned;
    u32 => |name, value| parameters::integer(name, value, 0, 32).map(|number| number as u32);
    f64 => parameters::real;
    bool => |_, value: &Object| Ok(value.is_truthy()?);
}

/// Declares the types of arguments that are one array, which is read.
macro_rules! array_arguments {
    ($($(#[$doc:meta])+ $type:ident => $read:expr;)+) => {$(
        $(#[$doc])+
        pub struct $type<'py>(pub Operand<'py>);

        impl<'py> Argument<'_, 'py> for $type<'py> {
            #[inline]
            fn survey(survey: &mut Survey<'py>, value: &Object<'py>) -> Result<()> {
                survey.note(value)
            }

            #[inline]
            fn extract(call: &mut Call<'py>, name: &'static str, value: &Object<'py>) -> Result<Self> {
                let read: fn(&mut Call<'py>, &str, &Object<'py>) -> Result<Operand<'py>> = $read;
                read(call, name, value).map(Self)
            }
        }

        impl<'py> Deref for $type<'py> {
            type Target = Operand<'py>;

            fn deref(&self) -> &Operand<'py> {
                &self.0
            }
        }

        impl<'py> AsRef<Operand<'py>> for $type<'py> {
            fn as_ref(&self) -> &Operand<'py> {
                &self.0
            }
        }
    )+};
}

array_arguments! {
    /// Values that a derivative could flow to.
    Data => |call, name, value| call.operand(name, value, Role::Data);
    /// Values that have no derivative.
    Constant => |call, name, value| call.operand(name, value, Role::Constant);
    /// Any value but zero is true.
    Mask => |call, name, value| call.operand(name, value, Role::Mask);
    /// Integers, or `Groups` for their ids.
    Indexes => indexes;
}

#[inline]
pub fn indexes<'py>(call: &mut Call<'py>, name: &str, value: &Object<'py>) -> Result<Operand<'py>> {
    let mut operand = match value.cast_exact::<Groups>() {
        Ok(groups) => ids_of(call, &groups.get().groups)?.into_operand(),
        Err(_) => call.operand(name, value, Role::Constant)?,
    };
    operand.make_whole_if_empty()?;
    Ok(operand)
}

/// As a new array of the call's kind.
pub fn ids_of<'py>(call: &mut Call<'py>, groups: &rowcl::Groups) -> Result<Target<'py>> {
    let ids = call.new_array(&groups.shape(), &DType::I64.into())?;
    {
        let out = &mut ids.output();
        call.run(|core| groups.read_ids(core, out))?;
    }
    Ok(ids)
}

/// Integers, or `Groups` that have sorted them.
#[allow(clippy::large_enum_variant)] // The large one is the usual one, and a box would allocate in each call.
pub enum Ids<'a, 'py> {
    Listed(Operand<'py>),
    Grouped(&'a rowcl::Groups),
}

impl<'a, 'py> Argument<'a, 'py> for Ids<'a, 'py> {
    fn survey(survey: &mut Survey<'py>, value: &Object<'py>) -> Result<()> {
        survey.note(value)
    }

    #[inline]
    fn extract(call: &mut Call<'py>, name: &'static str, value: &'a Object<'py>) -> Result<Self> {
        let Ok(groups) = value.cast_exact::<Groups>() else { return indexes(call, name, value).map(Self::Listed) };
        call.is_long();
        Ok(Self::Grouped(&groups.get().groups))
    }
}

impl Ids<'_, '_> {
    pub fn ids(&self) -> rowcl::Ids<'_> {
        match self {
            Self::Listed(list) => list.array().into(),
            Self::Grouped(groups) => (*groups).into(),
        }
    }
}

/// An array that the function changes in place.
impl<'py> Argument<'_, 'py> for Target<'py> {
    fn survey(survey: &mut Survey<'py>, value: &Object<'py>) -> Result<()> {
        survey.note(value)
    }

    fn extract(call: &mut Call<'py>, name: &'static str, value: &Object<'py>) -> Result<Self> {
        call.target(name, value)
    }
}

/// An array that is read only once the type that it is to meet is known. Or an `out`, which may also be a type.
#[derive(Clone, Copy)]
pub struct Pending<'a, 'py> {
    pub name: &'static str,
    pub value: &'a Object<'py>,
}

impl<'a, 'py> Argument<'a, 'py> for Pending<'a, 'py> {
    #[inline]
    fn survey(survey: &mut Survey<'py>, value: &Object<'py>) -> Result<()> {
        survey.note(value)
    }

    #[inline]
    fn extract(_: &mut Call<'py>, name: &'static str, value: &'a Object<'py>) -> Result<Self> {
        Ok(Self { name, value })
    }
}

/// The object of an `out` that may be left out.
pub fn given<'a, 'py>(out: Option<Pending<'a, 'py>>) -> Option<&'a Object<'py>> {
    out.map(|out| out.value)
}

/// The type that Python's numbers take when they are computed with an array of `dtype`. Halves would round them.
pub fn literal_type(dtype: DType) -> DType {
    if dtype.family() == Family::Float && dtype.bytes() < 4 { DType::F32 } else { dtype }
}

impl<'py> Pending<'_, 'py> {
    /// In its own type.
    #[inline]
    pub fn read(self, call: &mut Call<'py>) -> Result<Operand<'py>> {
        call.operand(self.name, self.value, Role::Data)
    }

    /// Python's numbers and lists take the type `wanted`. An array keeps its own, unless only NumPy knows how to
    /// convert it.
    #[inline]
    pub fn meeting(self, call: &mut Call<'py>, wanted: &Type<'py>) -> Result<Operand<'py>> {
        let Self { name, value } = self;
        if !is_literal(value) {
            let operand = self.read(call)?;
            let is_known = !wanted.is_opaque() && operand.dtype().family() != Family::Opaque;
            if is_known || operand.own_type().to_numpy(call.py)?.eq(wanted.to_numpy(call.py)?)? {
                return Ok(operand);
            }
            let is_on_host = operand.array().is_on_host() || operand.array().is_empty();
            ensure!(is_on_host, Type(name), "{name} is on the device, and has another type than its destination");
        }
        let typed = foreign(call.py, "as_type")?.call1((name, value, wanted.to_numpy(call.py)?))?;
        call.operand(name, &typed, Role::Data)
    }

    /// As what `op` combines with `dst`.
    #[inline]
    pub fn terms_for(self, call: &mut Call<'py>, op: Op, dst: &Operand<'py>) -> Result<Operand<'py>> {
        self.meeting(call, &dst.type_like(if op == Op::Copy { dst.dtype() } else { literal_type(dst.dtype()) }))
    }

    /// `read` gave `operand` before `out` was known. This reads it again if its type must follow `out`'s.
    #[inline]
    pub fn settle(self, call: &mut Call<'py>, operand: &mut Operand<'py>, out: &Operand<'py>) -> Result<()> {
        let are_numbers = operand.descr.is_none() && out.descr.is_none();
        if !(are_numbers && (operand.dtype() == out.dtype() || !is_literal(self.value))) {
            *operand = self.meeting(call, &out.own_type())?;
        }
        Ok(())
    }
}
