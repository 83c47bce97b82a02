//! `newchunk show` of a tensor: its last long axis across, and all the others down.

use super::{Args, CELL_WIDTH, DEFAULT_ROWS, PAGE_ROWS, cell, terminal_width};
use crate::cli::tensor::{selection, type_name};
use crate::cli::{Console, Outcome};
use crate::terminal::{Align, Grid, count, counted, escape};
use crate::{Result, Slice, Snapshot, Tensor};

const DEFAULT_COLUMNS: usize = 12;

/// The most columns that `--full` prints.
const FULL_COLUMNS: usize = 1 << 16;

pub(super) fn run(snapshot: &Snapshot, args: &Args, console: &Console) -> Outcome {
    let (tensors, slices) = selection(snapshot, &args.select)?;
    let Some((name, tensor)) = tensors.first() else { return Ok(()) };
    console.print(format_args!("{}: {} {}\n", escape(name), type_name(tensor), tensor.shape()))?;

    let view = View::new(tensor, &slices, if args.full { FULL_COLUMNS } else { DEFAULT_COLUMNS })?;
    let rows = view.rows.min(args.limit.unwrap_or(DEFAULT_ROWS));
    let mut hidden = view.all_columns - view.columns.len().max(1) as u64;
    for start in (0..rows).step_by(PAGE_ROWS) {
        let end = rows.min(start + PAGE_ROWS as u64);
        let mut grid = view.grid(start..end, if args.full { usize::MAX } else { CELL_WIDTH })?;
        if let Some(width) = terminal_width().filter(|_| !args.full) {
            let cut = grid.keep_within(width) as u64;
            hidden += if start == 0 { cut } else { 0 };
        }
        console.print(grid)?;
    }
    if rows < view.rows {
        console.note(format_args!("{} of {}; --limit shows more.", count(rows), counted(view.rows, "row")));
    }
    if hidden > 0 && rows > 0 {
        console.note(format_args!("No room for {}; use --slice or --full.", counted(hidden, "more column")));
    }
    if tensors.len() > 1 {
        console
            .note(format_args!("The first of {}; --tensor chooses another.", counted(tensors.len() as u64, "tensor")));
    }
    Ok(())
}

/// Evenly spaced positions on one axis.
struct Axis {
    first: u64,
    step: i64,
    count: u64,
}

impl Axis {
    fn new(slice: Slice, extent: u64) -> Result<Self> {
        let mut positions = slice.positions(extent)?;
        let (count, first) = (positions.len() as u64, positions.next().unwrap_or_default());
        Ok(Self { first, step: positions.next().map_or(0, |second| second as i64 - first as i64), count })
    }

    fn at(&self, nth: u64) -> u64 {
        self.first.wrapping_add_signed(nth as i64 * self.step)
    }
}

struct View<'a> {
    tensor: &'a Tensor,
    axes: Vec<Axis>,
    /// The axis that runs across, if the selection has more than one long axis.
    across: Option<usize>,
    /// The positions on that axis that are printed.
    columns: Vec<u64>,
    all_columns: u64,
    rows: u64,
}

impl<'a> View<'a> {
    fn new(tensor: &'a Tensor, slices: &[Slice], most_columns: usize) -> Result<Self> {
        let slices = slices.iter().chain(std::iter::repeat(&Slice::ALL));
        let axes = slices.zip(tensor.dims()).map(|(&slice, &extent)| Axis::new(slice, extent));
        let axes: Vec<Axis> = axes.collect::<Result<_>>()?;
        let across = (0..axes.len()).filter(|&axis| axes[axis].count > 1).skip(1).last();
        let all_columns = across.map_or(1, |axis| axes[axis].count);
        let columns = (0..all_columns).take(most_columns).filter_map(|nth| Some(axes[across?].at(nth))).collect();
        let rows = axes.iter().map(|axis| axis.count).product::<u64>() / all_columns;
        Ok(Self { tensor, axes, across, columns, all_columns, rows })
    }

    fn grid(&self, rows: std::ops::Range<u64>, cell_width: usize) -> Result<Grid> {
        let mut titles: Vec<String> = self.columns.iter().map(u64::to_string).collect();
        titles.extend(self.across.is_none().then(|| "value".to_owned()));
        let align = if self.tensor.dtype().width().is_some() { Align::Right } else { Align::Left };
        let titles = titles.iter().map(|title| (title.as_str(), align));
        let mut grid = Grid::new(&[("index", Align::Right)].into_iter().chain(titles).collect::<Vec<_>>());
        for row in rows {
            let mut index = self.index_of(row);
            let label = |(axis, at): (usize, &u64)| if Some(axis) == self.across { ":".into() } else { at.to_string() };
            let mut cells = vec![index.iter().enumerate().map(label).collect::<Vec<String>>().join(",")];
            for nth in 0..self.columns.len().max(1) {
                if let Some(axis) = self.across {
                    index[axis] = self.columns[nth];
                }
                cells.push(cell(&self.tensor.value(&index)?, cell_width));
            }
            grid.push(cells);
        }
        Ok(grid)
    }

    /// The index of a row's first element.
    fn index_of(&self, mut row: u64) -> Vec<u64> {
        let mut index = vec![0; self.axes.len()];
        for (number, axis) in self.axes.iter().enumerate().rev().filter(|&(number, _)| Some(number) != self.across) {
            index[number] = axis.at(row % axis.count);
            row /= axis.count;
        }
        index
    }
}
