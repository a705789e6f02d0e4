//! Decides where a call's work goes, and how much of it the call waits for.

use super::clashes::Array;
use super::routes::needs_waiting;
use crate::array::memory::Memory;
use crate::backend::interface::card_name;
use crate::error::{Result, ensure};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Waits,
    /// For its checks alone, so that it can raise.
    Checks,
    /// Its fault is kept for later.
    Enqueues,
}

pub struct Schedule<'a> {
    /// Some memory of the device that it must run on.
    pub memory: Option<&'a Memory>,
    /// The one that all its loans name.
    pub stream: Option<usize>,
    /// Those that they name, if they do not agree.
    pub other_streams: Vec<usize>,
    pub ending: Ending,
}

impl<'a> Schedule<'a> {
    /// `usual` is the context's ending for arrays on its device.
    #[inline]
    pub fn of(arrays: &[Array<'a>], usual: Ending) -> Result<Self> {
        let ending = if usual == Ending::Waits || arrays.iter().any(needs_waiting) { Ending::Waits } else { usual };
        let memory = arrays.iter().find_map(|(view, _)| view.memory());
        let schedule = Self { memory, stream: None, other_streams: Vec::new(), ending };
        if memory.is_some() { schedule.on_a_device(arrays) } else { Ok(schedule) }
    }

    fn on_a_device(self, arrays: &[Array<'a>]) -> Result<Self> {
        let placed = arrays.iter().filter_map(|(view, _)| Some((view.name, view.memory()?)));
        let place = |memory: &Memory| memory.allocation.card.map_or("the context's own device".into(), card_name);
        for ((name, here), (other, there)) in placed.clone().zip(placed.clone().skip(1)) {
            let agree = here.allocation.card == there.allocation.card;
            ensure!(agree, Value(name), "{name} is on {}, and {other} is on {}", place(here), place(there));
        }
        let mut streams = placed.filter_map(|(_, memory)| memory.loan).map(|loan| loan.stream);
        match streams.clone().next() {
            None => Ok(self),
            Some(stream @ Some(_)) if streams.clone().all(|other| other == stream) => {
                let may_leave = self.ending == Ending::Waits && !arrays.iter().any(needs_waiting);
                Ok(Self { stream, ending: if may_leave { Ending::Checks } else { self.ending }, ..self })
            }
            Some(_) => Ok(Self { other_streams: streams.by_ref().flatten().collect(), ending: Ending::Waits, ..self }),
        }
    }
}
