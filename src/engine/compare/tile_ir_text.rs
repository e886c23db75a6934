//! Splits Tile IR into the texts that are compared. tileirdisasm prints no locations in them.

use std::collections::{BTreeMap, BTreeSet};

use crate::engine::DeviceCode;
use crate::format::data::Digest;
use crate::format::tile_ir;
use crate::inspect::EntryRef;
use crate::model::{Diagnostic, name};
use crate::toolkit::ToolContext;

/// A function or a global.
pub(super) struct TileIrSymbol {
    pub name: String,
    pub is_function: bool,
    /// Its text and then the globals that it uses, without the ids that change from build to build.
    pub text: String,
}

impl TileIrSymbol {
    /// The name is left out, so that a renamed function has the same code.
    pub fn digest(&self) -> Digest {
        let own_name = format!("@{}", name::stable(&self.name));
        Digest::of(self.text.replacen(&own_name, "@", 1))
    }
}

pub(super) fn read(entry: EntryRef, context: ToolContext) -> Result<Vec<TileIrSymbol>, Diagnostic> {
    let module = DeviceCode::of_entry(entry).text(None, context)?;
    let items = tile_ir::items(&module);
    let globals = items.iter().filter(|item| !item.is_function);
    let globals: BTreeMap<_, _> = globals.map(|item| (item.name, item.text)).collect();
    let mut symbols = Vec::new();
    for item in &items {
        let mut text = item.text.to_owned();
        let mut mentioned = BTreeSet::from([item.name]);
        for symbol in item.symbols() {
            if mentioned.insert(symbol) {
                text.extend(globals.get(symbol).copied());
            }
        }
        for symbol in mentioned {
            text = text.replace(&format!("@{symbol}"), &format!("@{}", name::stable(symbol)));
        }
        symbols.push(TileIrSymbol {
            name: item.name.to_owned(),
            is_function: item.is_function,
            text,
        });
    }
    Ok(symbols)
}
