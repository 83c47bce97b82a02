//! The threads on which requests run, so that callers need no async runtime and may have one of their own.

use std::io;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};

use arc_swap::ArcSwapOption;
use object_store::Result as Reply;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::task::JoinHandle;

/// They only move bytes and undo TLS.
const MAX_THREADS: usize = 8;

/// A value that each process makes for itself. A forked child has none of its parent's threads, and must not use its
/// connections. It cannot drop them either, since that may wait for those threads.
pub(super) struct PerProcess<T>(ArcSwapOption<(u32, Arc<T>)>);

impl<T> PerProcess<T> {
    pub const fn new() -> Self {
        Self(ArcSwapOption::const_empty())
    }

    pub fn get_or_make<E>(&self, make: impl FnOnce() -> Result<T, E>) -> Result<Arc<T>, E> {
        let (process, found) = (std::process::id(), self.0.load_full());
        if let Some((_, value)) = found.as_deref().filter(|(owner, _)| *owner == process) {
            return Ok(value.clone());
        }
        let made = Arc::new(make()?);
        let before = self.0.compare_and_swap(&found, Some(Arc::new((process, made.clone()))));
        std::mem::forget(found);
        // Another thread may have been quicker.
        Ok(before.as_deref().filter(|(owner, _)| *owner == process).map_or(made, |(_, value)| value.clone()))
    }
}

impl<T> Drop for PerProcess<T> {
    fn drop(&mut self) {
        std::mem::forget(self.0.load_full().filter(|held| held.0 != std::process::id()));
    }
}

/// A runtime that may be dropped inside another.
struct Threads(Option<Runtime>);

impl Drop for Threads {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}

/// It fails in a process that may open no more files.
fn runtime() -> Result<Handle, Arc<io::Error>> {
    static THREADS: PerProcess<Threads> = PerProcess::new();
    let start = || {
        let threads = thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
        let runtime =
            Builder::new_multi_thread().worker_threads(threads).thread_name("newchunk-io").enable_all().build();
        runtime.map(|runtime| Threads(Some(runtime)))
    };
    let threads = THREADS.get_or_make(start)?;
    Ok(threads.0.as_ref().expect("it is there until it is dropped").handle().clone())
}

fn not_started(cause: Arc<io::Error>) -> object_store::Error {
    object_store::Error::Generic { store: "runtime", source: Box::new(cause) }
}

/// Waits on this thread for a future that makes requests. Any thread may, also one of a caller's own runtime.
pub(crate) fn block_on<T>(future: impl Future<Output = Reply<T>>) -> Reply<T> {
    struct Unpark(Thread);

    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }

    let runtime = runtime().map_err(not_started)?;
    let _entered = runtime.enter();
    // Inside a caller's task, tokio would otherwise ask for a yield to a scheduler that this thread is holding up.
    let mut future = pin!(tokio::task::unconstrained(future));
    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => thread::park(),
        }
    }
}

/// Starts a future in the background.
pub(crate) fn spawn<T: Send + 'static>(future: impl Future<Output = Reply<T>> + Send + 'static) -> Task<T> {
    Task(runtime().map(|runtime| runtime.spawn(future)))
}

/// Work in the background, which stops when this is dropped.
pub(crate) struct Task<T>(Result<JoinHandle<Reply<T>>, Arc<io::Error>>);

impl<T> Future for Task<T> {
    type Output = Reply<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Reply<T>> {
        let task = self.0.as_mut().map_err(|cause| not_started(cause.clone()))?;
        // Only a drop cancels a task, so a failure is a panic.
        let joined = Pin::new(task).poll(context);
        joined.map(|joined| joined.unwrap_or_else(|failure| std::panic::resume_unwind(failure.into_panic())))
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.0.iter().for_each(JoinHandle::abort);
    }
}
