//! Terms sorted by id: for one call, or once for many.

use std::sync::Arc;

use super::index::{Indexing, cluster_indexes, out_of_range};
use crate::array::view::{Dims, MAX_ELEMENTS, Storage, Taken, View};
use crate::backend::span::HostSpan;
use crate::error::{Error, Result, collect, ensure, error};
use crate::kernel::dtype::DType;
use crate::kernel::rows::{Negative, RowIndex};
use crate::kernel::shared::{Entries, EntryLayout, Grid};
use crate::kernel::span::{ARRANGE, UnpackGroups};
use crate::ops::primitive::clusters::{Clusters, Offsets};
use crate::ops::primitive::reshape::run_reshaped;
use crate::runtime::Access::{Read, Write};
use crate::runtime::call::Call;
use crate::runtime::context::Context;
use crate::runtime::conversion::convert;
use crate::runtime::fault::{Explain, Position};
use crate::runtime::resident::Resident;

pub fn no_such_group(position: Position, [value, count, _]: [i64; 3]) -> Error {
    let cause = match value {
        ..0 => "negative; with `negative` set to skip, such a term is in no group".into(),
        _ => format!("out of range for {count} groups"),
    };
    error!(Index("ids"), "ids{position} is {value}, which is {cause}").at(position.coordinates())
}

/// Whether it leaves out terms.
pub fn skips(negative: Negative) -> Result<bool> {
    let is_known = matches!(negative, Negative::Error | Negative::Skip);
    ensure!(
        is_known,
        Value("negative"),
        "negative is {}; it must be error or skip",
        format!("{negative:?}").to_lowercase()
    );
    Ok(negative == Negative::Skip)
}

pub fn expect_count(count: i64) -> Result<()> {
    ensure!((0..MAX_ELEMENTS).contains(&count), Value("count"), "count is {count}; it must be from 0 to 2^56 - 1");
    Ok(())
}

/// On a call's device. Terms that are left out come last.
pub struct Grouping<'a> {
    pub ids: View<'a>,
    pub clusters: Clusters,
    /// The term at each place.
    pub order: View<'static>,
    /// The first place of each group, and then the end.
    pub offsets: View<'static>,
    /// No group has more terms.
    pub largest: i64,
}

impl<'a> Grouping<'a> {
    pub fn of_ids(call: &mut Call, ids: &View<'a>, count: i64, negative: Negative) -> Result<Self> {
        Self::sorted(call, (ids, count, negative), (no_such_group, 0), false)
    }

    /// For a caller that does not need the groups' numbers. Where there are more groups than terms, there is an
    /// offset for each term in place of each group, and most of the spans between those are empty.
    pub fn unnumbered(call: &mut Call, ids: &View<'a>, count: i64, negative: Negative) -> Result<Self> {
        Self::sorted(call, (ids, count, negative), (no_such_group, 0), count / 8 > ids.count())
    }

    pub fn of_index(call: &mut Call, index: &View<'a>, height: i64, negative: Negative) -> Result<Self> {
        Self::sorted(call, (index, height, negative), (out_of_range, 0), false)
    }

    fn sorted(
        call: &mut Call,
        (ids, height, negative): (&View<'a>, i64, Negative),
        (explain, row_length): (Explain, i64),
        by_place: bool,
    ) -> Result<Self> {
        let index = RowIndex { list: ids.as_list(), height, negative };
        let terms = ids.count();
        let keys = if by_place { terms } else { height } + 1;
        let clusters = cluster_indexes(call, Indexing { index, count: terms, row_length }, explain)?;
        let order = call.scratch_array(DType::I64, &[terms])?;
        let offsets = call.scratch_array(DType::I64, &[keys])?;
        let grid = Grid::of_matrix(call.tuning, 1, terms.max(keys), 4);
        let entries = clusters.entries();
        let unpacking = UnpackGroups {
            grid,
            entries,
            keys,
            by_place: by_place.into(),
            order: order.pointer(),
            offsets: offsets.pointer(),
        };
        call.launch(&call.tuning.only(&ARRANGE), grid.tiles, &unpacking)?;
        Ok(Self { ids: ids.clone(), clusters, order, offsets, largest: terms })
    }
}

pub struct Groups {
    pub context: Arc<Context>,
    /// That of its ids. Its terms are those in row-major order.
    pub shape: Dims,
    pub terms: i64,
    pub count: i64,
    pub negative: Negative,
    /// Some id is negative.
    pub has_padding: bool,
    largest: i64,
    layout: EntryLayout,
    /// Its entries, ids, order and offsets, end to end.
    words: Resident,
}

/// The lists of `Groups`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Entries,
    Ids,
    Order,
    Offsets,
}

impl Groups {
    pub fn new(context: &Arc<Context>, ids: &View, count: i64, negative: Negative) -> Result<Self> {
        let ids = &*ids.as_indexes()?;
        skips(negative)?;
        expect_count(count)?;
        let terms = ids.count();
        let home = context.device_for(ids.memory())?;
        let words = Resident::new(home, "the groups", 8 * (3 * terms + count + 1))?;
        let layout = Entries::NONE.layout;
        let mut groups = Self {
            context: context.clone(),
            shape: ids.shape,
            terms,
            count,
            negative,
            has_padding: false,
            largest: 0,
            layout,
            words,
        };
        let mut offsets = collect(std::iter::repeat_n(0i64, count as usize + 1))?;
        let on_host = View::dense("offsets", Storage::Host(HostSpan::of_mut(&mut offsets)), DType::I64, &[count + 1]);
        let explained = (no_such_group as Explain, Position::rows_of(&ids.shape));
        run_reshaped(
            context,
            "groups_create",
            [(&on_host, Write, &[count + 1]), (ids, Read, &[terms])],
            |call, [on_host, ids]| {
                let Grouping { clusters, order, offsets, .. } =
                    Grouping::sorted(call, (ids, count, negative), explained, false)?;
                let entries = View::dense("entries", Storage::Device(clusters.memory), DType::I64, &[terms]);
                groups.layout = clusters.layout;
                for (part, list) in
                    [(Part::Entries, &entries), (Part::Ids, ids), (Part::Order, &order), (Part::Offsets, &offsets)]
                {
                    convert(call, &groups.part(call, part)?, list)?;
                }
                convert(call, on_host, &offsets)
            },
        )?;
        drop(on_host);
        groups.largest = offsets.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap_or(0);
        groups.has_padding = offsets[count as usize] < terms;
        Ok(groups)
    }

    pub fn length_of(&self, part: Part) -> i64 {
        if part == Part::Offsets { self.count + 1 } else { self.terms }
    }

    fn part(&self, call: &Call, part: Part) -> Result<View<'static>> {
        let storage = Storage::Device(self.words.on(call.device)?.clone());
        Ok(View {
            offset: 8 * self.terms * part as i64,
            ..View::dense("ids", storage, DType::I64, &[self.length_of(part)])
        })
    }

    pub fn read(&self, part: Part, out: &View) -> Result<()> {
        let length = [self.length_of(part)];
        out.expect_shape(if part == Part::Ids { &self.shape } else { &length })?;
        let out = &*out.as_room_for(if part == Part::Ids { self.count } else { self.terms })?;
        run_reshaped(&self.context, "groups_read", [(out, Write, &length)], |call, [out]| {
            convert(call, out, &self.part(call, part)?)
        })
    }

    pub fn on(&self, call: &Call) -> Result<Grouping<'static>> {
        let memory = self.words.on(call.device)?.clone();
        let offsets = Some(Offsets { memory: memory.clone(), first: self.terms * Part::Offsets as i64 });
        let clusters = Clusters { memory, layout: self.layout, offsets };
        let ids = self.part(call, Part::Ids)?;
        let order = self.part(call, Part::Order)?;
        let offsets = self.part(call, Part::Offsets)?;
        Ok(Grouping { ids, clusters, order, offsets, largest: self.largest })
    }

    /// Fails unless it can be the argument `name` of a call on `context`, whose `rows` it must not pass.
    pub fn expect_fit(&self, context: &Context, name: &str, rows: i64) -> Result<()> {
        ensure!(std::ptr::eq(context, &*self.context), Value(name), "{name} was made on another context");
        ensure!(
            self.count <= rows,
            Value(name),
            "{name} has {} groups, which is more than the {rows} rows",
            self.count
        );
        Ok(())
    }
}

/// A number for each term: its group, or its row.
#[derive(Clone, Copy)]
pub enum Ids<'a> {
    Listed(&'a View<'a>),
    Grouped(&'a Groups),
}

impl<'a> Ids<'a> {
    /// As an argument of a call. `Groups` have only a stand-in.
    pub fn view(self) -> Result<View<'a>> {
        match self {
            Self::Listed(list) => {
                list.expect_rank(1..=1, "(terms,)").and_then(|()| list.as_indexes()).map(Taken::into_owned)
            }
            Self::Grouped(groups) => Ok(View::absent(&[groups.terms])),
        }
    }

    /// From its `view` as the device sees it.
    pub fn list<'b>(self, call: &Call, placed: &View<'b>) -> Result<View<'b>> {
        match self {
            Self::Listed(_) => Ok(placed.clone()),
            Self::Grouped(groups) => groups.part(call, Part::Ids),
        }
    }

    /// What a negative id means, in a call that was given `negative`. `Groups` have a rule of their own.
    pub fn rule(self, negative: Negative) -> Negative {
        match self {
            Self::Listed(_) => negative,
            Self::Grouped(groups) => groups.negative,
        }
    }

    pub fn may_have_padding(self, negative: Negative) -> bool {
        match self {
            Self::Listed(_) => negative == Negative::Skip,
            Self::Grouped(groups) => groups.has_padding,
        }
    }
}
