//! A program that was written against a release keeps working.

mod library;
mod scripts;
mod stored;
