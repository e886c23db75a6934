//! A program that was written against a release keeps working. Add to these, and change none.

mod library;
mod scripts;
mod stored;
