//! Structs and constants that describe themselves, so that their OpenCL side can be generated.

use std::marker::PhantomData;

pub enum Type {
    /// By its name in OpenCL C.
    Scalar(&'static str),
    Pointer(&'static Type),
    Array(&'static Type, usize),
    Struct(&'static str, &'static [Field]),
}

pub struct Field {
    pub name: &'static str,
    pub offset: usize,
    pub size: usize,
    pub kind: Type,
}

/// A type that is laid out alike in Rust and in OpenCL C.
pub trait Shared: Copy + Sync {
    const TYPE: Type;
    /// A kernel that is given this value can report bad data.
    const REPORTS_FAULTS: bool = false;
}

macro_rules! scalars {
    ($($rust:ty => $name:literal),+) => {$(
        impl Shared for $rust {
            const TYPE: Type = Type::Scalar($name);
        }
    )+};
}
scalars!(u8 => "uchar", u16 => "ushort", u32 => "uint", i64 => "long", u64 => "ulong");

impl<T: Shared, const N: usize> Shared for [T; N] {
    const TYPE: Type = Type::Array(&T::TYPE, N);
}

/// The start of some memory of `T`s, which stays allocated for `'a`.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Pointer<'a, T = u8> {
    /// Whatever the back end knows the memory by.
    handle: u64,
    memory: PhantomData<&'a T>,
}

impl<T> Pointer<'_, T> {
    /// For memory that the kernel does not touch.
    pub const UNUSED: Self = Self::new(0);

    pub const fn new(handle: usize) -> Self {
        Self { handle: handle as u64, memory: PhantomData }
    }
}

impl<T: Shared> Shared for Pointer<'_, T> {
    const TYPE: Type = Type::Pointer(&T::TYPE);
}

/// The one struct that a kernel takes.
pub trait ParameterBlock: Sync {
    fn kind(&self) -> &'static Type;
    fn reports_faults(&self) -> bool;
}

impl<T: Shared> ParameterBlock for T {
    fn kind(&self) -> &'static Type {
        const { &T::TYPE }
    }

    fn reports_faults(&self) -> bool {
        T::REPORTS_FAULTS
    }
}

impl Type {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Scalar(name) | Self::Struct(name, _) => name,
            Self::Pointer(inner) | Self::Array(inner, _) => inner.name(),
        }
    }

    /// The members, with their offsets and sizes, if this must be taken apart to reach an OpenCL
    /// kernel: an argument is a pointer, or a scalar or struct without any.
    pub fn parts(&self, size: usize) -> Option<impl Iterator<Item = (&'static Type, usize, usize)>> {
        let (fields, array) = match *self {
            Self::Struct(_, fields) if self.holds_pointers() => (fields, None),
            Self::Array(element, count) => (&[][..], Some((element, count))),
            _ => return None,
        };
        let elements = array
            .into_iter()
            .flat_map(move |(element, count)| (0..count).map(move |i| (element, i * size / count, size / count)));
        Some(fields.iter().map(|field| (&field.kind, field.offset, field.size)).chain(elements))
    }

    fn holds_pointers(&self) -> bool {
        match self {
            Self::Scalar(_) => false,
            Self::Pointer(_) => true,
            Self::Array(element, _) => element.holds_pointers(),
            Self::Struct(_, fields) => fields.iter().any(|field| field.kind.holds_pointers()),
        }
    }
}

/// All that one file of this folder tells the kernels.
pub struct Declarations {
    /// With their sizes.
    pub structs: &'static [(Type, usize)],
    pub constants: &'static [(&'static str, i64)],
}

/// Declares constants and structs for Rust, and lists them as `DECLARATIONS` for the kernels.
macro_rules! declare {
    (
        $(constants { $($(#[$constant_note:meta])* $constant:ident: $constant_type:ty = $value:expr;)+ })?
        $(
            $(#[$note:meta])*
            struct $name:ident $(<$life:lifetime>)? { $($(#[$field_note:meta])* $field:ident: $type:ty),+ $(,)? }
        )*
    ) => {
        $($($(#[$constant_note])* pub const $constant: $constant_type = $value;)+)?
        $(
            $(#[$note])*
            #[repr(C)]
            #[derive(Clone, Copy)]
            pub struct $name $(<$life>)? { $($(#[$field_note])* pub $field: $type),+ }

            impl $(<$life>)? $crate::kernel::declare::Shared for $name $(<$life>)? {
                const TYPE: $crate::kernel::declare::Type = {
                    assert!(size_of::<Self>() == 0 $(+ size_of::<$type>())+, "targets pad structs differently");
                    $crate::kernel::declare::Type::Struct(stringify!($name), &[$($crate::kernel::declare::Field {
                        name: stringify!($field),
                        offset: std::mem::offset_of!(Self, $field),
                        size: size_of::<$type>(),
                        kind: <$type as $crate::kernel::declare::Shared>::TYPE,
                    }),+])
                };
                const REPORTS_FAULTS: bool = false $(|| <$type as $crate::kernel::declare::Shared>::REPORTS_FAULTS)+;
            }
        )*

        pub const DECLARATIONS: $crate::kernel::declare::Declarations = $crate::kernel::declare::Declarations {
            structs: &[$((<$name as $crate::kernel::declare::Shared>::TYPE, size_of::<$name>())),*],
            constants: &[$($((stringify!($constant), $constant as i64)),+)?],
        };
    };
}
pub(super) use declare;
