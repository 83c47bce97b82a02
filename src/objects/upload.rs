//! Writing an object of any size in bounded memory.

use std::collections::VecDeque;
use std::io::{self, Write};

use object_store::{MultipartUpload, ObjectStoreExt, PutResult};

use super::runtime::Task;
use super::{Object, block_on, spawn};
use crate::limits::{UPLOAD_PART_BYTES, UPLOAD_PARTS_IN_FLIGHT};

/// An object has at most 10,000 parts, so their size doubles after every so many.
const PARTS_OF_ONE_SIZE: usize = 1000;

/// An object that appears, in place of any other, on [`Upload::finish`]. Dropping it leaves nothing behind.
pub(crate) struct Upload {
    object: Object,
    buffer: Vec<u8>,
    /// None until there is more than one part. The lock only makes this `Sync`.
    multipart: Option<std::sync::Mutex<Box<dyn MultipartUpload>>>,
    in_flight: VecDeque<Task<()>>,
    parts: usize,
    has_failed: bool,
    /// A forked child must not abort its parent's upload.
    process: u32,
}

impl Object {
    pub fn exists(&self) -> crate::Result<bool> {
        match block_on(self.client.head(&self.path)) {
            Err(object_store::Error::NotFound { .. }) => Ok(false),
            found => found.map(|_| true).map_err(|error| self.error(error)),
        }
    }

    /// Makes no request yet.
    pub fn upload(&self) -> Upload {
        Upload {
            object: self.clone(),
            buffer: Vec::new(),
            multipart: None,
            in_flight: VecDeque::new(),
            parts: 0,
            has_failed: false,
            process: std::process::id(),
        }
    }
}

impl Upload {
    pub fn finish(mut self) -> io::Result<PutResult> {
        self.run(async |upload| {
            if upload.multipart.is_none() {
                return upload.object.client.put(&upload.object.path, std::mem::take(&mut upload.buffer).into()).await;
            }
            upload.send_part().await?;
            upload.wait_until(0).await?;
            let finished = upload.multipart().await?.complete().await?;
            upload.multipart = None;
            Ok(finished)
        })
    }

    /// After one failure a part is missing, so nothing more may succeed.
    fn run<T>(&mut self, step: impl AsyncFnOnce(&mut Self) -> object_store::Result<T>) -> io::Result<T> {
        if self.has_failed {
            return Err(io::Error::other("an earlier part of the upload failed"));
        }
        let done = block_on(step(self));
        self.has_failed = done.is_err();
        done.map_err(|error| self.object.io_error(error))
    }

    async fn multipart(&mut self) -> object_store::Result<&mut Box<dyn MultipartUpload>> {
        let multipart = match self.multipart.take() {
            Some(multipart) => multipart,
            None => self.object.client.put_multipart(&self.object.path).await?.into(),
        };
        Ok(self.multipart.insert(multipart).get_mut().unwrap_or_else(std::sync::PoisonError::into_inner))
    }

    async fn send_part(&mut self) -> object_store::Result<()> {
        self.wait_until(UPLOAD_PARTS_IN_FLIGHT - 1).await?;
        let bytes = std::mem::take(&mut self.buffer);
        let part = self.multipart().await?.put_part(bytes.into());
        self.in_flight.push_back(spawn(part));
        self.parts += 1;
        Ok(())
    }

    async fn wait_until(&mut self, in_flight: usize) -> object_store::Result<()> {
        for part in self.in_flight.drain(..self.in_flight.len().saturating_sub(in_flight)) {
            part.await?;
        }
        Ok(())
    }

    fn part_bytes(&self) -> usize {
        UPLOAD_PART_BYTES << (self.parts / PARTS_OF_ONE_SIZE)
    }
}

impl Write for Upload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.buffer.len() == self.part_bytes() && !bytes.is_empty() {
            self.run(Self::send_part)?;
            self.buffer.reserve_exact(self.part_bytes());
        }
        let len = bytes.len().min(self.part_bytes() - self.buffer.len());
        self.buffer.extend_from_slice(&bytes[..len]);
        Ok(len)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        if self.process != std::process::id() {
            return std::mem::forget((self.multipart.take(), std::mem::take(&mut self.in_flight)));
        }
        self.in_flight.clear();
        if self.multipart.is_some() {
            // If this fails too, the parts stay until a rule of the bucket removes them.
            let _ = block_on(async { self.multipart().await?.abort().await });
        }
    }
}
