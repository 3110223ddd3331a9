//! Registers, cells and globals.

use pyweft_compiler::bytecode::{NameId, Operand, Reg, Source};
use pyweft_profile::{Case, Entry, Kinds, Known, Shape, Site, words};

use super::guards::rounded;
use super::state::{Held, Hold, Proof};
use super::{Emit, Translator};
use crate::emitter::Word;

impl Translator<'_> {
    pub(super) fn name(&self, name: NameId) -> Word {
        self.activation().body.profile.code.names[name.0 as usize].into()
    }

    pub(super) fn move_value(&mut self, to: Reg, from: Operand) -> Emit {
        let value = self.read(from);
        // A copy of an unboxed float could get a box of its own.
        let is_moved = matches!(from.source(), Source::Take(_));
        if value.hold == Hold::Unboxed && !is_moved {
            self.expect_value(value)?;
        } else {
            self.expect(value, Kinds::PRESENT).and_then(|value| self.fit(to, value))?;
        }
        let value = self.consume(from);
        self.produce(to, value)
    }

    pub(super) fn load_cell(&mut self, to: Reg, cell: Reg, site: &Site) -> Emit {
        let cell = self.get(cell);
        let cell = self.expect_native(cell, self.classes.cell)?;
        let contents = self.peek(cell, self.layout.cell_contents);
        let value = self.borrow_peeked(contents, site)?;
        self.produce(to, value)
    }

    pub(super) fn store_cell(&mut self, cell: Reg, value: Operand, site: &Site) -> Emit {
        let cell = self.get(cell);
        let (cell, word) = (self.expect_native(cell, self.classes.cell)?, self.read_word(value)?);
        if site.has_shared {
            self.store_by(self.helpers.set_cell, &[self.thread, cell, word], Hold::Fragile)?;
            self.spend(&[value]);
        } else {
            self.expect_local(cell)?;
            let old = self.replaced(cell, self.layout.cell_contents, site)?;
            self.overwrite(cell, self.layout.cell_contents, value, old);
        }
        self.next()
    }

    /// What a store in a local object will replace. It misses if that is an object, and the site has replaced none.
    pub(super) fn replaced(&mut self, holder: Word, offset: i32, site: &Site) -> Emit<Held> {
        let old = Held::new(self.e.load(holder, offset), Shape::of(Kinds::ANY), Hold::Owned);
        let is_guessed = !site.has_other && site.result != Shape::default() && !site.result.may_be_object();
        self.expect(old, if is_guessed { rounded(site.result.kinds) } else { Kinds::ANY })
    }

    /// Stores an operand that has a word in a local object, and drops `old` when the instruction ends.
    pub(super) fn overwrite(&mut self, holder: Word, offset: i32, value: Operand, old: Held) {
        let value = self.consume(value);
        let value = self.owned(value);
        self.e.store(holder, offset, value.bits());
        self.dropping.push(old);
    }

    /// Misses unless the frame's names are its globals.
    pub(super) fn expect_module_body(&mut self) -> Emit {
        if self.level() > 0 {
            return self.miss();
        }
        self.once(Proof::Namespace, |this| {
            let (namespace, globals) = (this.e.load(this.root, this.layout.frame_namespace), this.globals());
            this.guard_equal(namespace, globals)
        })
    }

    fn globals(&mut self) -> Word {
        let function = self.function().bits();
        self.e.load(function, self.layout.function_globals)
    }

    /// The globals, if they are an exact dict.
    fn plain_globals(&mut self) -> Emit<Word> {
        let globals = Held::new(self.globals(), Shape::of(Kinds::OBJECT), Hold::Fragile);
        self.expect_native(globals, self.classes.dict)
    }

    /// The name for the frame's function in a proof, and how surely that function's globals hold a value.
    fn owner_of_globals(&mut self) -> (Word, Hold) {
        match self.level() {
            0 => (0.into(), Hold::Stable),
            _ => {
                let function = self.function();
                (function.bits(), if function.hold == Hold::Stable { Hold::Stable } else { Hold::Fragile })
            }
        }
    }

    pub(super) fn load_global(&mut self, to: Reg, name: NameId, site: &Site) -> Emit {
        self.try_each(&site.cases, |this, case| {
            let (owner, hold) = this.owner_of_globals();
            let value = match *case {
                Case::Global(entry) => {
                    this.load_entry(entry, name, (owner, hold), site, |this| match entry.constant {
                        Some(_) => Ok(this.globals()),
                        None => this.plain_globals(),
                    })?
                }
                Case::Builtin { value, versions, cache } => this.load_builtin(value, versions, cache)?,
                _ => this.miss()?,
            };
            this.produce(to, value)
        })
    }

    /// Loads an entry of the dictionary that `find_dict` gives, and that `owner` keeps alive with this hold.
    pub(super) fn load_entry(
        &mut self,
        entry: Entry,
        name: NameId,
        (owner, hold): (Word, Hold),
        site: &Site,
        find_dict: impl FnOnce(&mut Self) -> Emit<Word>,
    ) -> Emit<Held> {
        let layout = self.layout;
        if let Some((value, version)) = entry.constant {
            self.once(Proof::DictVersion(owner, version), |this| {
                let dict = find_dict(this)?;
                let actual = this.peek_u32(dict, layout.dict_values_version);
                this.guard_equal(actual, u64::from(version))
            })?;
            return self.constant(value, hold);
        }
        // This is `Dict::peek_at`. Only another thread could change the stamp between its two loads.
        let dict = find_dict(self)?;
        let stamp = self.is_threaded().then(|| self.peek_u32(dict, layout.dict_stamp));
        let table = self.peek(dict, layout.dict_table);
        let capacity = self.peek_u32(table, layout.table_capacity);
        self.guard_below(u64::from(entry.place), capacity)?;
        let address =
            self.e.add(table, layout.table_entries as u64 + u64::from(entry.place) * layout.entry_size as u64);
        let key = self.peek(address, layout.entry_key);
        self.guard_equal(key, self.name(name))?;
        let word = self.peek(address, layout.entry_value);
        if let Some(before) = stamp {
            let after = self.peek_u32(dict, layout.dict_stamp);
            self.guard_equal(before, after)?;
        }
        let value = self.borrow_peeked(word, site)?;
        Ok(Held::new(word, value.shape, hold))
    }

    fn load_builtin(&mut self, value: Known, (keys, values): (u32, u32), cache: u64) -> Emit<Held> {
        let (layout, (owner, hold)) = (self.layout, self.owner_of_globals());
        let version_of_keys = |this: &mut Self| {
            let globals = this.globals();
            this.peek_u32(globals, layout.dict_keys_version)
        };
        let version_of_values = |this: &mut Self| {
            let function = this.function().bits();
            let builtins =
                Held::new(this.e.load(function, layout.function_builtins), Shape::of(Kinds::ANY), Hold::Fragile);
            this.expect_native(builtins, this.classes.dict).map(|dict| this.peek_u32(dict, layout.dict_values_version))
        };
        if keys == 0 {
            let (keys, values) = (version_of_keys(self), version_of_values(self)?);
            let high = self.e.shift_left(keys, 32);
            let (actual, cached) = (self.e.or(high, values), self.peek(cache.into(), 0));
            self.guard_equal(actual, cached)?;
        } else {
            self.once(Proof::DictVersion(owner, keys), |this| {
                let actual = version_of_keys(this);
                this.guard_equal(actual, u64::from(keys))
            })?;
            self.once(Proof::DictVersion(owner, values), |this| {
                version_of_values(this).and_then(|actual| this.guard_equal(actual, u64::from(values)))
            })?;
        }
        self.constant(value, hold)
    }

    pub(super) fn store_global(&mut self, name: NameId, value: Operand, site: &Site) -> Emit {
        if !site.has_plain {
            return self.miss();
        }
        let (globals, word) = (self.plain_globals()?, self.read_word(value)?);
        self.store_by(self.helpers.set_entry, &[self.thread, globals, self.name(name), word], Hold::Stable)?;
        self.spend(&[value]);
        self.next()
    }

    pub(super) fn none(&self) -> Held {
        Held::inline(words::NONE, Kinds::NONE)
    }
}
