//! Runs a statement as one transaction, on a thread that may block.

use datafusion::common::{Result, exec_datafusion_err};
use newchunk::{Error, Transaction};
use tokio::sync::oneshot;

use crate::external;
use crate::source::Source;

/// Lets a statement ask whether its caller still waits for it.
pub struct Caller(oneshot::Sender<Result<u64>>);

impl Caller {
    pub fn check(&self) -> Result<()> {
        if self.0.is_closed() { Err(external(Error::cancelled())) } else { Ok(()) }
    }
}

/// Starts `change` on the last commit, and gives the number of rows that it returns. It is committed only if it succeeds
/// and the future is still alive then.
pub fn commit<F>(source: Source, change: F) -> impl Future<Output = Result<u64>>
where
    F: FnOnce(&mut Transaction, &Caller) -> Result<u64> + Send + 'static,
{
    let (sender, outcome) = oneshot::channel();
    tokio::task::spawn_blocking(move || {
        let caller = Caller(sender);
        let rows = run(&source, &caller, change);
        drop(caller.0.send(rows));
    });
    async { outcome.await.map_err(|_| exec_datafusion_err!("the thread that wrote to the store has panicked"))? }
}

fn run(source: &Source, caller: &Caller, change: impl FnOnce(&mut Transaction, &Caller) -> Result<u64>) -> Result<u64> {
    let mut transaction = loop {
        caller.check()?;
        source.store.refresh().map_err(external)?;
        let mut transaction = source.store.begin().map_err(external)?;
        // A transaction refuses row numbers if another writer moved rows while it waited for its turn.
        match in_table(source, &mut transaction, |table| table.delete(&[])).map_err(external)? {
            Err(Error::Conflict { .. }) => continue,
            _ => break transaction,
        }
    };
    let rows = in_table(source, &mut transaction, |table| change(table, caller)).map_err(external)??;
    caller.check()?;
    transaction.commit().map_err(external)?;
    Ok(rows)
}

fn in_table<T>(
    source: &Source,
    transaction: &mut Transaction,
    work: impl FnOnce(&mut Transaction) -> T,
) -> newchunk::Result<T> {
    Ok(match &source.name {
        Some(name) => work(&mut *transaction.table_named(name)?),
        None => work(transaction),
    })
}
