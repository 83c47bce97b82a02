//! Makes columns fit another type, other labels or other row groups, encoding again only what must change.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};

use super::column::not_nullable;
use super::filter::rounded;
use super::{Column, Frame, Group, Layout, Piece};
use crate::chunk::CompressOptions;
use crate::threads::{Effort, try_map};
use crate::vector::{Labels, Vector};
use crate::{DType, Error, Field, Result, Schema, Value};

/// What a change of type may do beyond [`Value::cast`].
#[derive(Clone, Copy, PartialEq, Eq)]
enum Conversion {
    Plain,
    WithText,
    WithRounding,
}

pub(super) fn missing_column(field: &Field) -> Error {
    Error::invalid("the column is missing, and cannot hold NA").in_column(field.name())
}

pub(super) fn check_nullable(field: &Field, vector: &Vector<'_>) -> Result<()> {
    match vector.na.as_ref().filter(|_| !field.is_nullable()).and_then(|na| na.first_one()) {
        Some(row) => Err(not_nullable().at_row(row as u64)),
        None => Ok(()),
    }
}

/// Turns the row that an error names, if any, from one in a vector into one in a table.
pub(crate) fn move_row(error: Error, in_table: impl FnOnce(u64) -> u64) -> Error {
    match error.place().row() {
        Some(row) => error.at_row(in_table(row)),
        None => error,
    }
}

/// For each column of `wanted`, its position in `given`. None may be left over, and only nullable ones may be missing.
pub(super) fn source_columns(wanted: &Schema, given: &Schema) -> Result<Vec<Option<usize>>> {
    for field in given.fields() {
        wanted.field(field.name())?.check_takes(field).map_err(|error| error.in_column(field.name()))?;
    }
    let position = |field: &Field| match given.position(field.name()) {
        None if !field.is_nullable() => Err(missing_column(field)),
        position => Ok(position),
    };
    wanted.fields().iter().map(position).collect()
}

/// The groups that have live rows, with only those.
fn compacted(layout: &Layout) -> Layout {
    layout.groups().iter().filter(|group| group.live() > 0).map(|group| Group::new(group.live())).collect()
}

/// Spreads the live rows of a group over its stored rows, with NA for the deleted ones.
fn with_gaps(mut live: Vector<'static>, group: &Group) -> Result<Vector<'static>> {
    let Some(deleted) = group.deleted() else { return Ok(live) };
    live.push_nas(1)?;
    let mut sources = vec![group.live(); deleted.len()];
    deleted.iter_zeros().zip(0..).for_each(|(stored, row)| sources[stored] = row);
    live.gather(&sources)
}

impl Frame {
    /// The same rows under another schema, as an append takes them, without deleted rows, empty groups or patches.
    ///
    /// `labels` gives the labels that each categorical column of the schema starts from.
    pub(crate) fn conform(
        &self,
        schema: &Schema,
        labels: &mut dyn FnMut(usize) -> Result<Labels>,
        options: &CompressOptions,
    ) -> Result<Self> {
        let sources = source_columns(schema, self.schema())?;
        let fields = schema.fields();
        let labels =
            (0..fields.len()).map(|at| (*fields[at].dtype() == DType::Categorical).then(|| labels(at)).transpose());
        let labels = labels.collect::<Result<Vec<_>>>()?;
        let layout = Arc::new(compacted(self.layout()));
        let columns = try_map(0..fields.len(), Effort::Unknown, &|index| {
            let (field, labels) = (&fields[index], labels[index].clone());
            let Some(source) = sources[index] else {
                let nas = |group: &Group| Piece::filled(field.dtype(), &Value::Na, group.stored() as usize, options);
                let pieces = layout.groups().iter().map(nas).collect::<Result<_>>()?;
                return Ok(Column::from_pieces(field.clone(), layout.clone(), pieces, labels, options.clone()));
            };
            self.column_at(source).conform(field, labels, options)
        })?;
        Ok(Self::from_aligned(schema.clone(), layout, columns))
    }
}

impl Column {
    /// As [`Frame::conform`], for one column. `labels` are needed if the field is categorical.
    pub(crate) fn conform(&self, field: &Field, labels: Option<Labels>, options: &CompressOptions) -> Result<Self> {
        let conformed = self.check_meaning(field).and_then(|()| self.recast(field, labels, options, Conversion::Plain));
        conformed.map_err(|error| self.locate_error(error))
    }

    /// The same values in another type, if every one survives.
    ///
    /// The rules are those of [`Value::cast`]. Text also converts to and from any flat type, where converting back gives
    /// exactly what was there: `"7"` becomes a number, and `"007"` is an error.
    pub fn cast(&self, dtype: &DType) -> Result<Self> {
        if self.dtype() == dtype {
            return Ok(self.clone());
        }
        let labels = matches!(dtype, DType::Categorical).then(Labels::default);
        self.cast_with(dtype, labels, Conversion::WithText)
    }

    /// As [`Column::cast`], where numbers become the nearest values of a float type, in lists too.
    pub(crate) fn cast_rounding(&self, dtype: &DType) -> Result<Self> {
        self.cast_with(dtype, matches!(dtype, DType::Categorical).then(Labels::default), Conversion::WithRounding)
    }

    fn cast_with(&self, dtype: &DType, labels: Option<Labels>, conversion: Conversion) -> Result<Self> {
        let field = self.field().clone().with_dtype(dtype.clone());
        let checked = dtype.check().and_then(|()| self.field().check_cast(dtype));
        let cast = checked.and_then(|()| self.recast(&field, labels, &self.table_options(), conversion));
        cast.map_err(|error| self.locate_error(error))
    }

    /// A categorical column whose labels are the distinct values as text, in the order of the values.
    pub fn to_categorical(&self) -> Result<Self> {
        let mut distinct = HashSet::new();
        for group in 0..self.layout().groups().len() {
            distinct.extend(self.read(self.layout().rows(group))?.values()?);
        }
        distinct.remove(&Value::Na);
        // Values that sort alike, such as NaNs, print alike too.
        let distinct = Vector::from_values(self.dtype(), &Vec::from_iter(distinct))?;
        let order = self.order_of(&distinct)?;
        let mut labels = Labels::default();
        for row in order {
            let one = distinct.slice(row as usize..row as usize + 1);
            let text = one.convert(&DType::Utf8).map_err(|error| error.in_column(self.name()))?;
            labels.adopt(&Labels::from_texts(&text)?)?;
        }
        self.cast_with(&DType::Categorical, Some(labels), Conversion::WithText)
    }

    /// A categorical column whose labels start with the given ones. Other labels follow them.
    pub fn with_labels(&self, first: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        let mut labels = Labels::default();
        first.into_iter().try_for_each(|label| labels.intern(label.as_ref()).map(drop))?;
        self.cast_with(&DType::Categorical, Some(labels), Conversion::WithText)
    }

    fn recast(
        &self,
        field: &Field,
        mut labels: Option<Labels>,
        options: &CompressOptions,
        conversion: Conversion,
    ) -> Result<Self> {
        let same_codes = match (&mut labels, self.own_labels()?) {
            (Some(ours), Some(theirs)) => ours.adopt(&theirs)?.is_none(),
            _ => true,
        };
        let has_preset = field.preset().is_none_or(|preset| preset == self.options().preset());
        let is_same = same_codes && has_preset && self.dtype() == field.dtype();
        let layout = self.layout();
        let groups: Vec<usize> =
            (0..layout.groups().len()).filter(|&group| layout.groups()[group].live() > 0).collect();
        // New labels are numbered in the order of the rows, so groups that may bring some take turns.
        let finds_labels = labels.is_some() && self.dtype() != field.dtype();
        let labels = Mutex::new(labels);
        let recast_group = |group: usize| {
            let piece = self.piece(group)?;
            let may_break_rule = !field.is_nullable() && piece.stats().na_count > 0;
            if is_same && !may_break_rule && layout.groups()[group].deleted().is_none() {
                return piece.folded(&options.for_field(field));
            }
            let old = self.read(layout.rows(group))?;
            let old = if conversion == Conversion::WithRounding { rounded(&old, field.dtype())? } else { old.view() };
            let new = check_nullable(field, &old)
                .and_then(|()| {
                    if conversion == Conversion::Plain { old.cast(field.dtype()) } else { old.convert(field.dtype()) }
                })
                .map_err(|error| move_row(error, |row| layout.start(group) + row))?;
            let codes = match (&mut *labels.lock().unwrap_or_else(PoisonError::into_inner), &new.labels) {
                (Some(ours), Some(theirs)) => ours.adopt(theirs)?,
                _ => None,
            };
            Piece::build(&new.recoded(codes.as_deref())?, &options.for_field(field))
        };
        let mut pieces = Vec::with_capacity(groups.len());
        for groups in groups.chunks(if finds_labels { 1 } else { groups.len().max(1) }) {
            let effort = if is_same { Effort::Unknown } else { Effort::Values(self.len() as usize) };
            pieces.extend(try_map(groups.iter().copied(), effort, &recast_group)?);
        }
        let labels = labels.into_inner().unwrap_or_else(PoisonError::into_inner);
        Ok(Self::from_pieces(field.clone(), Arc::new(compacted(layout)), pieces, labels, options.clone()))
    }

    /// The same values in the row groups of `layout`, which must have as many live rows.
    pub(crate) fn aligned(&self, layout: &Arc<Layout>, options: &CompressOptions) -> Result<Self> {
        if Arc::ptr_eq(self.layout(), layout) || self.layout() == layout {
            return Ok(self.clone());
        }
        if self.len() != layout.len() {
            let message = format_args!("there are {} values for {} rows", self.len(), layout.len());
            return Err(Error::invalid(message).in_column(self.name()));
        }
        let pieces = try_map(0..layout.groups().len(), Effort::Values(self.len() as usize), &|index| {
            let (group, rows) = (&layout.groups()[index], layout.rows(index));
            if let Ok((ours, _)) = self.layout().locate(rows.start)
                && (self.layout().rows(ours), &self.layout().groups()[ours]) == (rows.clone(), group)
            {
                return self.piece(ours);
            }
            Piece::build(&with_gaps(self.read(rows)?, group)?, &options.for_field(self.field()))
                .map_err(|error| self.locate_error(error))
        })?;
        Ok(Self::from_pieces(self.field().clone(), layout.clone(), pieces, self.own_labels()?, options.clone()))
    }

    /// A column of the pieces of `groups`, under a layout of as many stored rows.
    pub(super) fn with_groups(&self, layout: Arc<Layout>, groups: &[usize]) -> Result<Self> {
        let pieces = groups.iter().map(|&group| self.piece(group)).collect::<Result<_>>()?;
        Ok(Self::from_pieces(self.field().clone(), layout, pieces, self.own_labels()?, self.table_options()))
    }
}
