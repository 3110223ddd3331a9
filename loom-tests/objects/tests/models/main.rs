//! Loom models of the objects' protocols. They run the real heap, containers and classes, and any use of freed memory fails.

extern crate modelled_objects as pyweft_objects;

mod classes;
mod containers;
mod counts;
mod exclusion;
mod fixture;
mod images;
