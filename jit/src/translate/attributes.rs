//! Reading and assigning attributes.

use pyweft_compiler::bytecode::{NameId, Operand, Reg};
use pyweft_profile::{Access, Binding, Case, ClassGuard, Kinds, Known, Shape, Site, words};

use super::calls::Argument;
use super::state::{Held, Hold, Proof};
use super::{Emit, Translator};
use crate::emitter::Word;

/// What a method's call passes before its arguments.
enum Receiver {
    None,
    Object,
    Class(Held),
}

pub fn accesses(site: &Site) -> impl Iterator<Item = (ClassGuard, &Access)> {
    site.cases
        .iter()
        .filter_map(|case| if let Case::Attribute(class, access) = case { Some((*class, access)) } else { None })
}

impl Translator<'_> {
    /// `is_method` is for `LoadMethod`, which also fills the register after `to`.
    pub(super) fn load_attribute(
        &mut self,
        to: Reg,
        object: Operand,
        name: NameId,
        is_method: bool,
        site: &Site,
    ) -> Emit {
        let cases = accesses(site).map(Some).chain(site.has_plain.then_some(None));
        self.try_each(cases, |this, case| {
            let (value, receiver) = match case {
                Some((class, Access::Property { descriptor, getter })) => {
                    let held = this.read(object);
                    this.expect_class(held, class)?;
                    let descriptor = this.constant(*descriptor, Hold::Stable)?.bits();
                    let function = this.peek_object(descriptor, this.layout.property_getter)?;
                    return this.call_python(getter, function, &[Argument::Operand(object)], to);
                }
                Some((class, access)) => this.access(object, class, access, Some(name), site)?,
                None => this.access_by_helper(object, name, is_method, site)?,
            };
            if is_method {
                this.produce_method(to, object, value, receiver)
            } else {
                this.produce_from(&[object], to, value)
            }
        })
    }

    pub(super) fn load_special(&mut self, base: Reg, object: Operand, site: &Site) -> Emit {
        self.try_each(accesses(site), |this, (class, access)| {
            let (function, receiver) = this.access(object, class, access, None, site)?;
            this.produce_method(base, object, function, receiver)
        })
    }

    fn produce_method(&mut self, base: Reg, object: Operand, function: Held, receiver: Receiver) -> Emit {
        let receiver = match receiver {
            Receiver::Object => self.consume(object),
            Receiver::None | Receiver::Class(_) => {
                self.spend(&[object]);
                if let Receiver::Class(class) = receiver { class } else { Held::empty() }
            }
        };
        self.set(base.plus(1), receiver);
        self.produce(base, function)
    }

    fn access_by_helper(
        &mut self,
        object: Operand,
        name: NameId,
        is_method: bool,
        site: &Site,
    ) -> Emit<(Held, Receiver)> {
        let arguments = [self.thread, self.read_word(object)?, self.name(name)];
        if is_method {
            let function = self.ask(self.helpers.peek_method, &arguments)?;
            return Ok((Held::new(function, Shape::of(Kinds::OBJECT), Hold::Fragile), Receiver::Object));
        }
        let word = self.e.call(self.helpers.peek_attribute, &arguments);
        Ok((self.borrow(word, site)?, Receiver::None))
    }

    fn access(
        &mut self,
        operand: Operand,
        class: ClassGuard,
        access: &Access,
        name: Option<NameId>,
        site: &Site,
    ) -> Emit<(Held, Receiver)> {
        let (layout, held) = (self.layout, self.read(operand));
        let object = self.expect_class(held, class)?;
        let class_of_object = |this: &mut Self| {
            let held = this.read(operand);
            this.class_value_of(held)
        };
        let value = match (access, name) {
            (&Access::Field { index, slot_count, .. }, _) => {
                self.expect_slot(object, index, slot_count)?;
                let word = self.peek(object, layout.slots + 8 * i32::from(index));
                self.borrow_peeked(word, site)?
            }
            (&Access::Inherited { value, binding, may_have_dict }, _) => {
                if may_have_dict {
                    self.expect_no_dict(object)?;
                }
                return self.bind(value, binding, class_of_object);
            }
            (&Access::OfClass { version, value, binding }, _) => {
                let actual = self.peek(object, layout.class_version);
                self.guard_equal(actual, version)?;
                return self.bind(value, binding, |this| this.read(operand).lent());
            }
            (&Access::OfModule(entry), Some(name)) => {
                let hold = if held.hold == Hold::Stable { Hold::Stable } else { Hold::Fragile };
                self.load_entry(entry, name, (object, hold), site, |this| Ok(this.e.load(object, layout.module_dict)))?
            }
            (&Access::Item(index), _) => {
                let len = self.e.load(object, layout.tuple_len);
                self.guard_below(u64::from(index), len)?;
                let word = self.e.load(object, layout.tuple_items + 8 * index as i32);
                self.borrow(word, site)?
            }
            (Access::Class, _) => class_of_object(self),
            _ => self.miss()?,
        };
        Ok((value, Receiver::None))
    }

    /// An object's class, as a value.
    pub(super) fn class_value_of(&mut self, object: Held) -> Held {
        let address = self.class_of(object);
        let hold = if object.shape.class == 0 { Hold::Fragile } else { Hold::Free };
        Held::new(self.e.add(address, words::POINTER_TAG), Shape::of(Kinds::OBJECT), hold)
    }

    /// A class is in a cycle with its method resolution order, so no drop frees it or its attributes.
    fn bind(
        &mut self,
        value: Known,
        binding: Binding,
        class: impl FnOnce(&mut Self) -> Held,
    ) -> Emit<(Held, Receiver)> {
        let value = self.constant(value, Hold::Stable)?;
        Ok(match binding {
            Binding::Plain => (value, Receiver::None),
            Binding::Instance(class) => self.expect_class(value, class).map(|_| (value, Receiver::None))?,
            Binding::Method => (value, Receiver::Object),
            Binding::Static => (self.peek_object(value.bits(), self.layout.static_function)?, Receiver::None),
            Binding::Class => {
                (self.peek_object(value.bits(), self.layout.class_function)?, Receiver::Class(class(self)))
            }
        })
    }

    /// Misses unless the instance has the slot. It asks for `usual_count` of them, so that one guard serves them all.
    fn expect_slot(&mut self, object: Word, index: u8, usual_count: u8) -> Emit {
        let is_enough = |proof: &Proof| matches!(*proof, Proof::SlotCount(of, count) if of == object && count > index);
        if self.state.proofs.iter().any(is_enough) {
            return Ok(());
        }
        let count = usual_count.max(index + 1);
        self.once(Proof::SlotCount(object, count), |this| {
            let actual = this.e.load_byte(object, this.layout.slot_count);
            this.guard_below(u64::from(count - 1), actual)
        })
    }

    pub(super) fn load_super(&mut self, base: Reg, site: &Site) -> Emit {
        self.try_each(accesses(site), |this, (class, access)| {
            let &Access::Super { after, function } = access else { return this.miss() };
            let inputs = [0, 1, 2].map(|distance| Operand::take(base.plus(distance)));
            let maker = this.read(inputs[0]);
            this.expect_immortal(maker, this.classes.super_ + words::POINTER_TAG)?;
            let (named, receiver) = (this.read_word(inputs[1])?, this.read(inputs[2]));
            this.guard_equal(named, after)?;
            this.expect_class(receiver, class)?;
            let function = this.constant(function, Hold::Stable)?;
            this.spend(&inputs[..2]);
            this.produce_method(base, inputs[2], function, Receiver::Object)
        })
    }

    pub(super) fn store_attribute(&mut self, object: Operand, name: NameId, value: Operand, site: &Site) -> Emit {
        let cases = accesses(site).map(Some).chain(site.has_plain.then_some(None));
        self.try_each(cases, |this, case| {
            let word = this.read_word(value)?;
            match case {
                Some((class, &Access::Field { index, is_member, slot_count })) => {
                    let held = this.read(object);
                    let instance = this.expect_class(held, class)?;
                    if site.has_shared && !this.has_proof(Proof::Local(instance)) {
                        let [index, is_member] = [index, is_member.into()].map(|byte| Word::Const(byte.into()));
                        this.store_operand_by(
                            this.helpers.set_field,
                            &[this.thread, instance, index, is_member],
                            value,
                        )?;
                    } else {
                        this.expect_local(instance)?;
                        this.expect_slot(instance, index, slot_count)?;
                        this.set_field(instance, index, is_member, value, site)?;
                    }
                }
                Some(_) => this.miss()?,
                None => {
                    let arguments = [this.thread, this.read_word(object)?, this.name(name), word];
                    this.store_by(this.helpers.set_attribute, &arguments, Hold::Stable)?;
                    this.spend(&[value]);
                }
            }
            this.spend(&[object]);
            this.next()
        })
    }

    /// This is `Fields::set_locally`, with its test that attributes are filled in order.
    fn set_field(&mut self, instance: Word, index: u8, is_member: bool, value: Operand, site: &Site) -> Emit {
        let (layout, offset) = (self.layout, self.layout.slots + 8 * i32::from(index));
        let is_known_empty =
            |proof: &Proof| matches!(*proof, Proof::EmptyFrom(of, first) if of == instance && first <= index);
        let is_new = self.state.proofs.iter().any(is_known_empty);
        let old = if is_new { Held::empty() } else { self.replaced(instance, offset, site)? };
        if !is_member {
            let is_replacing = !site.has_other && !site.result.kinds.meets(Kinds::EMPTY) && !is_new;
            let old = if is_replacing { self.expect(old, Kinds::PRESENT)? } else { old };
            let (done, is_empty) = (self.e.new_block(), self.is_among(old, Kinds::EMPTY));
            self.e.jump_if(!is_empty, done, &[]);
            if !is_new && old.shape.kinds.meets(Kinds::EMPTY) {
                let filled = self.e.load_byte(instance, layout.filled);
                self.guard_below(filled, u64::from(index) + 1)?;
            }
            self.e.store_byte(instance, layout.filled, index + 1);
            self.e.fall_into(done, &[]);
        }
        // Another word may be the same instance.
        self.state.proofs.retain(|proof| !matches!(proof, Proof::EmptyFrom(..)));
        if is_new {
            self.prove(Proof::EmptyFrom(instance, index + 1));
        }
        self.overwrite(instance, offset, value, old);
        Ok(())
    }
}
