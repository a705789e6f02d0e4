//! What a plan or a sampler keeps. It never changes, and serves every device of an automatic
//! context: each other gets its own copy at first use.

use std::sync::Arc;

use once_cell::race::OnceBox;

use super::device::Device;
use crate::array::memory::Memory;
use crate::backend::span::HostSpan;
use crate::error::{Result, collect};

pub struct Resident {
    purpose: &'static str,
    home: Arc<Device>,
    memory: Arc<Memory>,
    abroad: OnceBox<Abroad>,
}

/// A list that only grows.
struct Abroad {
    /// The device's identity.
    device: usize,
    memory: Arc<Memory>,
    next: OnceBox<Abroad>,
}

impl Resident {
    /// To be filled at home, before it is used anywhere else. `purpose` is for messages.
    pub fn new(home: &Arc<Device>, purpose: &'static str, bytes: i64) -> Result<Self> {
        Ok(Self {
            purpose,
            home: home.clone(),
            memory: home.allocator.allocate(purpose, bytes)?,
            abroad: OnceBox::new(),
        })
    }

    pub fn of<T: bytemuck::NoUninit>(home: &Arc<Device>, purpose: &'static str, values: &[T]) -> Result<Self> {
        let memory = home.allocator.allocate_copy(purpose, bytemuck::cast_slice(values))?;
        Ok(Self { purpose, home: home.clone(), memory, abroad: OnceBox::new() })
    }

    /// For a call on `device`, which then keeps it from being freed too soon.
    pub fn on(&self, device: &Device) -> Result<&Arc<Memory>> {
        let memory = self.copy_on(device)?;
        device.allocator.will_use(memory).map(|()| memory)
    }

    fn copy_on(&self, device: &Device) -> Result<&Arc<Memory>> {
        if std::ptr::eq(device, &*self.home) {
            return Ok(&self.memory);
        }
        let mut link = &self.abroad;
        let identity = device.description.identity;
        loop {
            let copy = link.get_or_try_init(|| {
                self.home.check_process()?;
                let mut bytes = collect(std::iter::repeat_n(0u8, self.memory.size as usize))?;
                self.home.allocator.read(&self.memory, 0, HostSpan::of_mut(&mut bytes))?;
                let memory = device.allocator.allocate_copy(self.purpose, &bytes);
                memory.map(|memory| Box::new(Abroad { device: identity, memory, next: OnceBox::new() }))
            })?;
            if copy.device == identity {
                return Ok(&copy.memory);
            }
            link = &copy.next;
        }
    }
}
