//! Subscripts, and building and unpacking containers.

use pyweft_compiler::bytecode::{Operand, Reg};
use pyweft_profile::{Access, Case, Kinds, Shape, Site, words};

use super::calls::Argument;
use super::state::{Held, Hold};
use super::{Emit, Translator};
use crate::emitter::{Test, Word};

/// Longer displays and targets go to the interpreter's form.
const MOST_ITEMS: u16 = 8;

/// The native classes that the site has seen.
pub fn native_classes(site: &Site) -> impl Iterator<Item = u64> {
    site.cases.iter().filter_map(|case| if let Case::Native(class) = case { Some(*class) } else { None })
}

impl Translator<'_> {
    /// How many items a list, tuple, dict or bytes has, or how many bytes a string has. It misses on any other class.
    pub(super) fn size_of(&mut self, object: Word, class: u64) -> Emit<Word> {
        let (layout, classes) = (self.layout, self.classes);
        Ok(match class {
            _ if class == classes.list => self.peek(object, layout.list_len),
            _ if class == classes.dict => self.peek_u32(object, layout.dict_len),
            _ if class == classes.tuple => self.e.load(object, layout.tuple_len),
            _ if class == classes.text => self.e.load(object, layout.text_len),
            _ if class == classes.bytes => self.e.load(object, layout.bytes_len),
            _ => self.miss()?,
        })
    }

    /// Whether a string with this summary is not ASCII.
    pub(super) fn is_wide(&mut self, summary: Word) -> Test {
        let tag = self.e.shift_right(summary, 49);
        self.e.equals(tag, self.layout.wide_summary)
    }

    pub(super) fn expect_ascii(&mut self, text: Word) -> Emit {
        let summary = self.e.load(text, self.layout.text_summary);
        let is_wide = self.is_wide(summary);
        self.guard(!is_wide)
    }

    /// The position that the key stands for in a sequence. It may be out of range.
    fn position_in(&mut self, object: Word, class: u64, key: Operand) -> Emit<Word> {
        let key = self.read(key);
        let index = self.expect_index(key)?;
        let is_negative = self.e.is_less(index, 0);
        let len = self.size_of(object, class)?;
        let from_end = self.e.add(index, len);
        Ok(self.e.select(is_negative, from_end, index))
    }

    /// A list's buffer, and its capacity. The slots past the list's length are empty.
    pub(super) fn buffer_of(&mut self, list: Word) -> (Word, Word) {
        let buffer = self.peek(list, self.layout.list_buffer);
        (buffer, self.e.load(buffer, 0))
    }

    /// `base + 8 * index`
    pub(super) fn word_at(&mut self, base: Word, index: Word) -> Word {
        let distance = self.e.shift_left(index, 3);
        self.e.add(base, distance)
    }

    /// The address of a list's slot. It misses if the buffer is too short.
    fn slot_in_list(&mut self, list: Word, position: Word) -> Emit<Word> {
        let (buffer, capacity) = self.buffer_of(list);
        self.guard_below(position, capacity)?;
        let before = self.word_at(buffer, position);
        Ok(self.e.add(before, 8))
    }

    pub(super) fn get_item(&mut self, to: Reg, object: Operand, key: Operand, site: &Site) -> Emit {
        self.try_each(&site.cases, |this, case| {
            let held = this.read(object);
            let item = match case {
                &Case::Native(class) => {
                    let container = this.expect_native(held, class)?;
                    this.item_of(container, class, key, site)?
                }
                Case::Attribute(class, Access::Special { function, call }) => {
                    this.expect_class(held, *class)?;
                    let function = this.constant(*function, Hold::Stable)?;
                    return this.call_python(call, function, &[Argument::Operand(object), Argument::Operand(key)], to);
                }
                _ => this.miss()?,
            };
            this.produce_from(&[object, key], to, item)
        })
    }

    fn item_of(&mut self, container: Word, class: u64, key: Operand, site: &Site) -> Emit<Held> {
        let (layout, classes) = (self.layout, self.classes);
        if class == classes.dict {
            let word = self.look_up(container, key, site.inputs[1])?;
            let is_absent = self.e.equals(word, words::ABSENT);
            self.guard(!is_absent)?;
            return self.borrow(word, site);
        }
        // The site has indexed text that is not ASCII.
        if class == classes.text && site.has_plain {
            let key = self.read(key);
            let arguments = [container, self.expect_index(key)?];
            return Ok(Held::new(
                self.ask(self.helpers.character, &arguments)?,
                Shape::instance_of(class),
                Hold::Owned,
            ));
        }
        let position = self.position_in(container, class, key)?;
        if class == classes.list {
            let slot = self.slot_in_list(container, position)?;
            let word = self.peek(slot, 0);
            return self.borrow_peeked(word, site);
        }
        let len = self.size_of(container, class)?;
        self.guard_below(position, len)?;
        if class == classes.tuple {
            let slot = self.word_at(container, position);
            let word = self.e.load(slot, layout.tuple_items);
            return self.borrow(word, site);
        }
        let address = self.e.add(container, position);
        if class == classes.bytes {
            let byte = self.e.load_byte(address, layout.bytes_items);
            return Ok(self.tag(byte));
        }
        self.expect_ascii(container)?;
        let byte = self.e.load_byte(address, layout.text_bytes);
        let distance = self.e.multiply(byte, layout.characters.1);
        Ok(Held::new(self.e.add(distance, layout.characters.0), Shape::instance_of(classes.text), Hold::Free))
    }

    pub(super) fn set_item(&mut self, object: Operand, key: Operand, value: Operand, site: &Site) -> Emit {
        self.try_each(native_classes(site), |this, class| {
            let held = this.read(object);
            let (container, word) = (this.expect_native(held, class)?, this.read_word(value)?);
            if class == this.classes.dict {
                let arguments = [this.thread, container, this.read_word(key)?, word];
                this.store_by(this.helpers.set_entry, &arguments, Hold::Stable)?;
                this.spend(&[value]);
            } else if class != this.classes.list {
                return this.miss();
            } else if site.has_shared {
                let index = this.read(key);
                let may_drop = site.has_other || site.result.may_be_object();
                let arguments = [this.thread, container, this.expect_index(index)?, u64::from(may_drop).into()];
                if may_drop {
                    this.store_operand_by(this.helpers.set_item, &arguments, value)?;
                } else {
                    this.ask(this.helpers.set_item, &[&arguments[..], &[word, 0.into()]].concat())?;
                    this.forget_locality();
                    this.spend(&[value]);
                }
            } else {
                this.expect_local(container)?;
                let position = this.position_in(container, class, key)?;
                let slot = this.slot_in_list(container, position)?;
                let old = this.replaced(slot, 0, site)?;
                let old = this.expect(old, Kinds::PRESENT)?;
                this.overwrite(slot, 0, value, old);
            }
            this.spend(&[key, object]);
            this.next()
        })
    }

    pub(super) fn insert_in_comprehension(&mut self, dict: Reg, key: Operand, value: Operand, site: &Site) -> Emit {
        let dict = if site.has_plain { self.get(dict) } else { self.miss()? };
        let arguments =
            [self.thread, self.expect_native(dict, self.classes.dict)?, self.read_word(key)?, self.read_word(value)?];
        self.store_by(self.helpers.set_entry, &arguments, Hold::Stable)?;
        self.spend(&[value, key]);
        self.next()
    }

    pub(super) fn append_in_comprehension(&mut self, list: Reg, value: Operand) -> Emit {
        self.append(Operand::keep(list), value, &|this| this.next())
    }

    /// `list.append(value)`, after which `ending` ends the instruction. A helper grows the list, or takes its lock.
    pub(super) fn append(&mut self, list: Operand, value: Operand, ending: &dyn Fn(&mut Self) -> Emit) -> Emit {
        let (held, operands) = (self.read(list), [list, value]);
        let (list, word) = (self.expect_native(held, self.classes.list)?, self.read_word(value)?);
        self.try_each([true, false], |this, has_room| {
            if has_room {
                this.expect_local(list)?;
                let len = this.e.load(list, this.layout.list_len);
                let slot = this.slot_in_list(list, len)?;
                this.overwrite(slot, 0, value, Held::empty());
                let longer = this.e.add(len, 1);
                this.e.store(list, this.layout.list_len, longer);
            } else {
                // Appending drops nothing, so no borrowed value needs protecting.
                this.ask(this.helpers.append, &[this.thread, list, word])?;
                this.forget_locality();
            }
            this.spend(&operands[..if has_room { 1 } else { 2 }]);
            ending(this)
        })
    }

    pub(super) fn build(&mut self, to: Reg, first: Reg, count: u16, is_list: bool) -> Emit {
        if count > MOST_ITEMS {
            return self.miss();
        }
        let registers = || (0..count).map(|distance| first.plus(distance));
        let items = registers().map(|item| self.read_word(Operand::take(item))).collect::<Emit<Vec<_>>>()?;
        registers().for_each(|item| self.own_register(self.level(), item.index()));
        self.e.spill(&items);
        let (helper, class) = if is_list {
            (self.helpers.new_list, self.classes.list)
        } else {
            (self.helpers.new_tuple, self.classes.tuple)
        };
        let address = self.e.address_of_spilled();
        let built = self.ask(helper, &[address, u64::from(count).into()])?;
        registers().for_each(|item| _ = self.take(item));
        self.produce(to, Held::new(built, Shape::instance_of(class), Hold::Owned))
    }

    pub(super) fn unpack(&mut self, first: Reg, count: u16, source: Operand, site: &Site) -> Emit {
        self.try_each(native_classes(site).filter(|_| count <= MOST_ITEMS), |this, class| {
            let held = this.read(source);
            let sequence = this.expect_native(held, class)?;
            let (items, offset) = if class == this.classes.tuple {
                (sequence, this.layout.tuple_items)
            } else if class == this.classes.list {
                // Another thread could change a shared list between two of the loads.
                this.expect_local(sequence)?;
                (this.buffer_of(sequence).0, 8)
            } else {
                return this.miss();
            };
            let len = this.size_of(sequence, class)?;
            this.guard_equal(len, u64::from(count))?;
            let item = |index: u16| this.e.load(items, offset + 8 * i32::from(index));
            let words: Vec<Word> = (0..count).map(item).collect();
            this.spend(&[source]);
            let spent = std::mem::take(&mut this.dropping);
            for (distance, word) in (0..).zip(words) {
                this.set(first.plus(distance), Held::new(word, Shape::of(Kinds::PRESENT), Hold::Fragile));
            }
            this.dropping.extend(spent);
            this.next()
        })
    }
}
