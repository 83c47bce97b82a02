//! The codecs behind newchunk.
