//! An object store in memory that notes each request, and can spoil one.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, StreamExt, TryStreamExt};
use newchunk::object_store::memory::InMemory;
use newchunk::object_store::path::Path;
use newchunk::object_store::{
    CopyOptions, Error, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta, ObjectStore, ObjectStoreExt,
    PutMode, PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};
use newchunk::{Column, Frame, StorageOptions, Store, StoreOptions};

use crate::support::{Rng, frame};

pub const KEY: &str = "t.nck";
pub const URL: &str = "s3://bucket/t.nck";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fault {
    Fail,
    /// It takes effect, and its reply is lost.
    LoseReply,
    /// As that, after which the client sends it again by itself.
    Resend,
    /// It times out, and takes effect once so many more requests have been made.
    Delay(usize),
    Deny,
    /// It fails but is still on its way, and the second try that the client makes by itself is denied.
    DenyRetry,
}

#[derive(Debug, Clone)]
pub struct Request {
    pub verb: &'static str,
    pub key: String,
    pub bytes: u64,
    /// The longest chain of requests that ends with this, each of which began after the one before had ended.
    pub depth: usize,
}

type Hook = Box<dyn FnOnce() + Send>;

#[derive(Default)]
pub struct State {
    pub requests: Vec<Request>,
    /// With the position in `requests` that it strikes.
    pub fault: Option<(usize, Fault)>,
    /// Whether every request after that one fails.
    pub stays_down: bool,
    /// Strikes the next write of the head.
    pub fault_of_head: Option<Fault>,
    pub ignores_conditions: bool,
    /// Runs while the reply to the next write of the head is on its way.
    pub before_reply: Option<Hook>,
    /// Runs before the next deletion.
    pub before_delete: Option<Hook>,
    latency: Duration,
    depth: usize,
    delayed: Option<(usize, BoxFuture<'static, ()>)>,
}

#[derive(Clone, Default)]
pub struct Server {
    objects: Arc<InMemory>,
    state: Arc<Mutex<State>>,
}

/// The requests of some work.
#[derive(Debug)]
pub struct Traffic(pub Vec<Request>);

impl Traffic {
    pub fn verbs(&self) -> Vec<&str> {
        self.0.iter().map(|request| request.verb).collect()
    }

    pub fn round_trips(&self) -> usize {
        self.0.iter().map(|request| request.depth).max().unwrap_or(0)
    }

    pub fn bytes(&self) -> u64 {
        self.0.iter().map(|request| request.bytes).sum()
    }
}

fn wait<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(future)
}

fn timed_out() -> Error {
    Error::Generic { store: "test", source: "timed out".into() }
}

/// On a thread of its own, since the caller is inside a request.
fn run(hook: Option<Hook>) {
    hook.into_iter().for_each(|hook| std::thread::spawn(hook).join().unwrap());
}

impl Server {
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn options(&self) -> StoreOptions {
        // Each call is a client of its own, as that of another process would be.
        StoreOptions::new().storage(StorageOptions::new().client(Arc::new(self.clone())))
    }

    /// Options whose requests reach the same objects, and are neither noted nor spoiled.
    pub fn direct(&self) -> StoreOptions {
        StoreOptions::new().storage(StorageOptions::new().client(self.objects.clone()))
    }

    /// Spoils the request after so many more.
    pub fn spoil(&self, after: usize, fault: Fault) {
        let mut state = self.state();
        state.fault = Some((state.requests.len() + after, fault));
    }

    /// Ends any fault, and lets a delayed request arrive.
    pub fn recover(&self) {
        self.state().fault = None;
        let delayed = self.state().delayed.take();
        delayed.into_iter().for_each(|(_, request)| wait(request));
    }

    pub fn counting<T>(&self, work: impl FnOnce() -> newchunk::Result<T>) -> (T, Traffic) {
        let first = self.state().requests.len();
        self.state().depth = 0;
        (work().unwrap(), Traffic(self.state().requests[first..].to_vec()))
    }

    /// As [`counting`](Self::counting), with requests so slow that all which can be under way together are.
    pub fn counting_round_trips<T>(&self, work: impl FnOnce() -> newchunk::Result<T>) -> (T, Traffic) {
        self.state().latency = Duration::from_millis(250);
        let counted = self.counting(work);
        self.state().latency = Duration::ZERO;
        counted
    }

    pub fn upload(&self, key: &str, bytes: Vec<u8>) {
        wait(self.objects.put(&key.into(), bytes.into())).unwrap();
    }

    pub fn download(&self, key: &str) -> Vec<u8> {
        wait(async { self.objects.get(&key.into()).await?.bytes().await }).unwrap().into()
    }

    pub fn remove(&self, key: &str) {
        wait(self.objects.delete(&key.into())).unwrap();
    }

    pub fn keys(&self) -> Vec<String> {
        wait(self.objects.list(None).map_ok(|meta| meta.location.to_string()).try_collect()).unwrap()
    }

    async fn serve<T: Send + 'static, F: Future<Output = Result<T>> + Send + 'static>(
        &self,
        (verb, key): (&'static str, &Path),
        bytes: impl Fn(&T) -> u64,
        send: impl Fn(Arc<InMemory>, Path) -> F,
    ) -> Result<T> {
        let (send, writes_head) = (|| send(self.objects.clone(), key.clone()), verb == "PUT" && key.as_ref() == KEY);
        let (position, depth, latency, fault, arrived) = {
            let mut state = self.state();
            let (position, depth) = (state.requests.len(), state.depth + 1);
            state.requests.push(Request { verb, key: key.to_string(), bytes: 0, depth });
            let fault = state.fault.and_then(|(at, fault)| match position == at {
                true => Some(fault),
                false => (position > at && state.stays_down).then_some(Fault::Fail),
            });
            let fault = fault.or(state.fault_of_head.take_if(|_| writes_head));
            (position, depth, state.latency, fault, state.delayed.take_if(|(due, _)| *due < position))
        };
        if let Some((_, request)) = arrived {
            request.await;
        }
        if !latency.is_zero() {
            tokio::time::sleep(latency).await;
        }
        let reply = match fault {
            None => send().await,
            Some(Fault::Fail) => Err(timed_out()),
            Some(Fault::Deny) => Err(Error::PermissionDenied { path: key.to_string(), source: "denied".into() }),
            Some(Fault::DenyRetry) => {
                self.state().delayed = Some((usize::MAX, send().map(drop).boxed()));
                let source = "Error performing PUT in 1s, after 1 retries, max_retries: 10, retry_timeout: 180s".into();
                Err(Error::PermissionDenied { path: key.to_string(), source })
            }
            Some(Fault::LoseReply) => send().map(|_| Err(timed_out())).await,
            Some(Fault::Resend) => {
                send().map(drop).await;
                send().await
            }
            Some(Fault::Delay(requests)) => {
                self.state().delayed = Some((position + requests, send().map(drop).boxed()));
                Err(timed_out())
            }
        };
        let hook = self.state().before_reply.take_if(|_| writes_head);
        run(hook);
        let mut state = self.state();
        (state.depth, state.requests[position].bytes) = (state.depth.max(depth), reply.as_ref().map_or(0, bytes));
        reply
    }
}

#[async_trait::async_trait]
impl ObjectStore for Server {
    async fn put_opts(&self, key: &Path, payload: PutPayload, mut options: PutOptions) -> Result<PutResult> {
        if self.state().ignores_conditions {
            options.mode = PutMode::Overwrite;
        }
        let send = |objects: Arc<InMemory>, key| {
            let (payload, options) = (payload.clone(), options.clone());
            async move { objects.put_opts(&key, payload, options).await }
        };
        self.serve(("PUT", key), |_| payload.content_length() as u64, send).await
    }

    async fn get_opts(&self, key: &Path, options: GetOptions) -> Result<GetResult> {
        let send = |objects: Arc<InMemory>, key| {
            let options = options.clone();
            async move { objects.get_opts(&key, options).await }
        };
        self.serve(("GET", key), |reply: &GetResult| reply.range.end - reply.range.start, send).await
    }

    fn delete_stream(&self, keys: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        let server = self.clone();
        let delete = move |key: Path| {
            let server = server.clone();
            async move {
                let hook = server.state().before_delete.take();
                run(hook);
                let send = |objects: Arc<InMemory>, key| async move { objects.delete(&key).await.map(|()| key) };
                server.serve(("DELETE", &key), |_| 0, send).await
            }
        };
        keys.and_then(delete).boxed()
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        let (server, prefix) = (self.clone(), prefix.unwrap().clone());
        let send = |objects: Arc<InMemory>, key| async move { objects.list(Some(&key)).try_collect::<Vec<_>>().await };
        let listed = async move { server.serve(("LIST", &prefix), |_| 0, send).await };
        stream::once(listed).map_ok(|listed| stream::iter(listed).map(Ok)).try_flatten().boxed()
    }

    async fn put_multipart_opts(&self, _: &Path, _: PutMultipartOptions) -> Result<Box<dyn MultipartUpload>> {
        unreachable!("a store's objects are each one request")
    }

    async fn list_with_delimiter(&self, _: Option<&Path>) -> Result<ListResult> {
        unreachable!("a store lists only its own folder")
    }

    async fn copy_opts(&self, _: &Path, _: &Path, _: CopyOptions) -> Result<()> {
        unreachable!("a store copies no object")
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Server")
    }
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Server")
    }
}

/// One row group of `id`, and of `noise`, which takes 8 bytes a row.
pub fn noise(ids: std::ops::Range<i64>) -> Frame {
    let noise = Vec::from_iter(ids.clone().map(|id| Rng(id as u64).bits()));
    frame([Column::from_slice("id", &Vec::from_iter(ids)).unwrap(), Column::from_slice("noise", &noise).unwrap()])
}

/// A store at [`URL`] of so many rows of [`noise`].
pub fn noise_store(options: &StoreOptions, rows: i64) -> Store {
    let rows = noise(0..rows);
    options.create_with(URL, rows.schema().clone(), |tx| tx.append(&rows)).unwrap()
}
