//! Decides where a call's work goes, and how much of it the call waits for.

use std::cell::Cell;

use super::clashes::Array;
use super::routes::needs_waiting;
use crate::array::memory::Memory;
use crate::backend::interface::card_name;
use crate::error::{Result, ensure, error};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Waits,
    /// For its checks alone, so that it can raise.
    Checks,
    /// Its fault is kept for later.
    Enqueues,
    /// It can neither raise nor keep a fault, so bad data stops the kernel that finds it.
    Asserts,
}

thread_local! {
    static HAS_CHECKED_DATA: Cell<bool> = const { Cell::new(false) };
}

/// Runs `body`, in which this thread's calls take only indexes and spans that an earlier call has checked. That
/// holds for a backward pass. On a CUDA stream those calls then do not wait for their checks, and bad data stops
/// the kernel, as a failed assertion does.
pub fn with_checked_data<T>(body: impl FnOnce() -> T) -> T {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            HAS_CHECKED_DATA.set(self.0);
        }
    }
    let _restore = Restore(HAS_CHECKED_DATA.replace(true));
    body()
}

impl Ending {
    /// For a call on a device with streams, once it is known whether its stream `captures` a graph.
    pub fn on_stream(self, captures: bool, arrays: &[Array]) -> Result<Self> {
        if !captures {
            return Ok(if self == Self::Checks && HAS_CHECKED_DATA.get() { Self::Asserts } else { self });
        }
        if let Some((view, _)) = arrays.iter().find(|array| needs_waiting(array)) {
            let name = view.name;
            return Err(error!(
                Unsupported(name),
                "the stream is capturing a CUDA graph, which cannot wait for {name} in host memory. Pass arrays that \
                 are on the card, `out` where the size of the result depends on the data, and `count` for groups"
            ));
        }
        Ok(if self == Self::Enqueues { self } else { Self::Asserts })
    }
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
            let cards = [here, there].map(|memory| memory.allocation.card);
            let way_out = match cards {
                [None, Some(card)] | [Some(card), None] => {
                    format!(
                        "; for arrays that can meet CUDA's, make them with a context on the device '{}'",
                        card_name(card)
                    )
                }
                _ => String::new(),
            };
            ensure!(
                cards[0] == cards[1],
                Value(name),
                "{name} is on {}, and {other} is on {}{way_out}",
                place(here),
                place(there)
            );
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
