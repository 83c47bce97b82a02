//! Stores at URLs: on a server in memory that counts and spoils requests, and on MinIO where there is one.

mod cleaning;
mod faults;
mod minio;
mod parts;
mod requests;
mod server;
mod writers;
