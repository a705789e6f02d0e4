//! The built-in device as a back end. Every command is done when it returns.

use super::kernels::Kernels;
use super::memory::{Block, physical_bytes};
use super::threads::{self, Limit};
use crate::backend::interface::{Allocation, Backend, Description, DeviceKind, Launch, Size};
use crate::backend::span::{HostSpan, Stripes};
use crate::error::{Result, error};
use crate::kernel::program::Variant;

#[derive(Clone, Copy)]
pub struct Host {
    kernels: Kernels,
    limit: Limit,
}

impl Host {
    /// Fails with the reason that there is none.
    pub fn find(limit: Limit, may_use_avx512: bool) -> Result<Self, &'static str> {
        Ok(Self { kernels: Kernels::find(may_use_avx512)?, limit })
    }

    pub fn describe(&self) -> Description {
        let (processor, cache_bytes) = processor().unwrap_or((String::new(), 32 << 20));
        Description {
            name: "host".into(),
            vendor: "rowcl".into(),
            platform: "built in".into(),
            driver: format!("{} for {}", env!("CARGO_PKG_VERSION"), self.kernels.instruction_set()),
            processor,
            kind: DeviceKind::Cpu,
            is_built_in: true,
            shares_host_memory: true,
            compute_units: self.limit.threads(),
            max_group_size: 1,
            memory_bytes: physical_bytes(),
            max_allocation_bytes: physical_bytes(),
            cache_bytes,
            has_f64: true,
            has_denormals: true,
            rounds_division: true,
            ..Description::default()
        }
    }
}

/// Its name, and the size of its last cache.
fn processor() -> Option<(String, i64)> {
    #[cfg(not(target_arch = "x86_64"))]
    return None;
    #[cfg(target_arch = "x86_64")]
    {
        let cpuid = raw_cpuid::CpuId::new();
        let sizes = cpuid.get_cache_parameters()?.map(|cache| {
            cache.sets() * cache.associativity() * cache.physical_line_partitions() * cache.coherency_line_size()
        });
        Some((cpuid.get_processor_brand_string()?.as_str().to_owned(), sizes.max()? as i64))
    }
}

impl Backend for Host {
    fn check_process(&self) -> Result<()> {
        Ok(())
    }

    fn runs_at_once(&self) -> bool {
        true
    }

    fn group_size(&self, _: &Variant) -> Result<i64> {
        Ok(1)
    }

    fn threads(&self) -> Option<i64> {
        Some(self.limit.recent())
    }

    fn allocate(&self, bytes: usize) -> Result<Allocation> {
        let block = Block::new(bytes).ok_or_else(|| error!(Memory, "the host has no memory for {bytes} bytes"))?;
        let address = block.span().addresses().start;
        Ok(Allocation { handle: address, address: Some(address), card: None, owner: Box::new(block) })
    }

    fn can_borrow(&self) -> Result<bool> {
        Ok(true)
    }

    fn borrow(&self, span: HostSpan) -> Result<Allocation> {
        let address = span.addresses().start;
        Ok(Allocation { handle: address, address: Some(address), card: None, owner: Box::new(()) })
    }

    fn read(&self, from: &Allocation, offset: usize, into: Stripes, _: bool) -> Result<()> {
        let part = |i| from.owner::<Block>().span().part(offset + i * into.length, into.length);
        (0..into.count()).for_each(|i| into.stripe(i).copy_from(part(i)));
        Ok(())
    }

    fn write(&self, into: &Allocation, offset: usize, from: Stripes, _: bool) -> Result<()> {
        let part = |i| into.owner::<Block>().span().part(offset + i * from.length, from.length);
        (0..from.count()).for_each(|i| part(i).copy_from(from.stripe(i)));
        Ok(())
    }

    fn launch(&self, launch: Launch) -> Result<()> {
        let (Size::Items(groups) | Size::Groups(groups)) = launch.size;
        // SAFETY: the entry is that of this block's kernel, and the block's pointers outlive it.
        unsafe {
            threads::run(self.kernels.entry(launch), std::ptr::from_ref(launch.block).cast(), groups, self.limit)
        };
        Ok(())
    }

    fn flush(&self) -> Result<()> {
        Ok(())
    }

    fn verify(&self) -> Result<()> {
        Ok(())
    }

    fn finish(&self) -> Result<()> {
        Ok(())
    }
}
