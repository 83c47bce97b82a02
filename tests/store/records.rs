//! A second reader of the file's records, written from docs/format.md, which notes the tags that it meets.

use std::collections::BTreeSet;

use twox_hash::XxHash3_64;

type Tags = BTreeSet<(&'static str, u8)>;

struct Input<'a> {
    file: &'a [u8],
    rest: &'a [u8],
}

impl Input<'_> {
    fn take(&mut self, len: usize) -> Self {
        Self { file: self.file, rest: self.rest.split_off(..len).unwrap() }
    }

    fn tag(&mut self, kind: &'static str, tags: &mut Tags) -> u8 {
        let tag = self.take(1).rest[0];
        tags.insert((kind, tag));
        tag
    }

    fn varint(&mut self) -> usize {
        let len = 1 + self.rest.iter().position(|byte| *byte < 0x80).unwrap();
        self.take(len).rest.iter().rev().fold(0, |value, byte| value << 7 | usize::from(byte & 0x7f))
    }

    fn bytes(&mut self) -> Self {
        let len = self.varint();
        self.take(len)
    }

    fn blob(&mut self) -> Self {
        let len @ 1.. = self.varint() else { return self.take(0) };
        let blob = &self.file[self.varint()..][..len];
        assert_eq!(self.take(4).rest, &XxHash3_64::oneshot(blob).to_le_bytes()[..4]);
        Self { file: self.file, rest: blob }
    }

    /// Passes over fields: `v` a varint, `b` bytes, `e` an extent.
    fn skip(&mut self, fields: &str) {
        for field in fields.chars() {
            let _ = match field {
                'v' => self.varint(),
                'b' => self.bytes().rest.len(),
                _ => self.blob().rest.len(),
            };
        }
    }

    fn skip_list(&mut self, fields: &str) {
        (0..self.varint()).for_each(|_| self.skip(fields));
    }

    fn edit(&mut self, tags: &mut Tags) {
        match self.tag("edit", tags) {
            1 => {
                self.skip("v");
                let mut record = self.bytes();
                if record.rest[0] == 128 {
                    record.take(1);
                    record.tag("reference", tags);
                    // The types of the bases in the golden files are one byte each.
                    record.skip_list("ve");
                }
                let statistics = record.rest[0];
                tags.insert(("statistics", statistics & 7));
                tags.extend([8, 16].into_iter().filter(|flag| statistics & flag != 0).map(|flag| ("count", flag)));
            }
            2 => self.skip("vvb"),
            5 => self.skip("b"),
            6 => self.skip_list("ve"),
            7 => self.skip("vb"),
            8 => {
                self.skip("v");
                self.tag("role", tags);
                if !self.blob().rest.is_empty() {
                    self.take(4);
                }
            }
            9 => self.skip("v"),
            other => panic!("edit {other}"),
        }
    }

    fn operation(&mut self, tags: &mut Tags) {
        match self.tag("operation", tags) {
            1 => {
                self.skip("v");
                self.blob().tag("schema", tags);
                for _ in 0..self.varint() {
                    let mut index = self.blob();
                    while !index.rest.is_empty() {
                        index.edit(tags);
                    }
                }
            }
            2 => {
                self.skip("vv");
                self.skip_list("v");
            }
            3 => {
                self.skip("v");
                self.bytes().tag("deletion", tags);
            }
            4 | 17 | 23 => self.skip("b"),
            5 => {
                self.skip("v");
                self.edit(tags);
            }
            6 => (0..2).for_each(|_| self.skip_list("v")),
            16 => self.skip("bb"),
            32 => {
                self.skip("b");
                self.bytes().tag("tensor", tags);
            }
            21 => {
                self.skip("v");
                self.skip_list("vb");
            }
            22 => self.skip("vvvvb"),
            18 | 24 | 35 => self.skip("vv"),
            33 => {
                self.skip("v");
                let mut index = self.blob();
                while !index.rest.is_empty() {
                    index.skip("v");
                    index.blob().tag("tile", tags);
                }
            }
            34 | 37 => {
                self.skip("vv");
                self.blob().tag("tile", tags);
            }
            19 | 20 | 36 => self.skip("v"),
            other => panic!("operation {other}"),
        }
    }
}

/// The tags in all the commits of a file, each with what it is a tag of.
pub fn tags_in(file: &[u8]) -> Tags {
    let (mut commits, mut tags) = (Input { file, rest: &file[1024..] }, Tags::new());
    while !commits.rest.is_empty() {
        let blob_bytes = u64::from_le_bytes(commits.take(8).rest.try_into().unwrap());
        let blobs = commits.take(blob_bytes as usize);
        let mut record = commits.bytes();
        if record.tag("record", &mut tags) > 2 && blob_bytes > 0 {
            assert_eq!(record.take(8).rest, XxHash3_64::oneshot(blobs.rest).to_le_bytes());
        }
        while !record.rest.is_empty() {
            record.operation(&mut tags);
        }
        commits.take(8);
    }
    tags
}
