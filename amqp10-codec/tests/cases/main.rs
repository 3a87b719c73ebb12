//! The codec, through its public interface. One binary, so that it is linked once.

#![cfg(test)]

mod encodings;
