//! What the parsers of a document and of its external entities share: the declarations, and the limits.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashMap;
use parking_lot::Mutex;

use crate::budget::Budget;
use crate::error::Step;
use crate::{Account, ExternalId, Limits};

#[derive(Default)]
pub(crate) struct Flag(AtomicBool);

impl Flag {
    #[inline]
    pub fn get(&self) -> bool {
        self.0.load(Relaxed)
    }

    /// Returns the old value.
    pub fn set(&self, value: bool) -> bool {
        self.0.swap(value, Relaxed)
    }
}

#[derive(Default)]
pub(crate) struct Entity {
    pub name: Box<str>,
    /// The replacement text of an internal entity.
    pub text: Option<Box<str>>,
    pub id: ExternalId,
    pub is_unparsed: bool,
    pub is_declared_in_entity: bool,
    /// A handler is reading this external entity.
    pub is_being_read: Flag,
}

/// The attributes that are declared for one element.
#[derive(Clone, Default)]
pub(crate) struct AttributeList {
    /// Whether each has a type other than CDATA, so that the spaces in its values collapse.
    pub is_tokenized: HashMap<Box<str>, bool>,
    pub defaults: Vec<(Box<str>, Box<str>)>,
}

type Table<T> = HashMap<Box<str>, Arc<T>>;

struct Declarations {
    /// The general entities, and then the parameter entities.
    entities: [Table<Entity>; 2],
    attributes: Table<AttributeList>,
    budget: Budget,
}

pub struct Document {
    declarations: Mutex<Declarations>,
    limits: Arc<Limits>,
    new_account: fn() -> Box<dyn Account>,
    has_attribute_lists: Flag,
    pub(crate) is_standalone: Flag,
    /// There is an external subset or a reference to a parameter entity, so an entity may be declared out of sight.
    pub(crate) has_parameter_references: Flag,
    /// A parameter entity was not read. It might have overridden later declarations, so those have no effect.
    pub(crate) ignores_declarations: Flag,
    /// The parser of an external parameter entity has started.
    pub(crate) was_entity_read: Flag,
    /// While a handler reads an external entity for an entity's value, that entity's parser leaves its text here.
    pub(crate) included_text: Mutex<Option<Box<str>>>,
}

impl Document {
    pub fn new(new_account: fn() -> Box<dyn Account>) -> Arc<Document> {
        let limits = Arc::new(Limits::new());
        let budget = Budget::new(new_account(), Arc::clone(&limits));
        Arc::new(Document {
            declarations: Mutex::new(Declarations {
                entities: Default::default(),
                attributes: Table::default(),
                budget,
            }),
            limits,
            new_account,
            has_attribute_lists: Flag::default(),
            is_standalone: Flag::default(),
            has_parameter_references: Flag::default(),
            ignores_declarations: Flag::default(),
            was_entity_read: Flag::default(),
            included_text: Mutex::new(None),
        })
    }

    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    pub(crate) fn new_budget(&self) -> Budget {
        Budget::new((self.new_account)(), Arc::clone(&self.limits))
    }

    pub(crate) fn note_unread_entity(&self) {
        self.ignores_declarations.set(!self.is_standalone.get());
    }

    pub(crate) fn entity(&self, name: &str, is_parameter: bool) -> Option<Arc<Entity>> {
        self.declarations.lock().entities[usize::from(is_parameter)].get(name).cloned()
    }

    /// The first declaration of a name is the one that counts.
    pub(crate) fn declare_entity(&self, entity: &Arc<Entity>, is_parameter: bool) -> Step {
        let Declarations { entities, budget, .. } = &mut *self.declarations.lock();
        let table = &mut entities[usize::from(is_parameter)];
        let texts = 2 * entity.name.len() + entity.text.as_ref().map_or(0, |text| text.len()) + entity.id.size();
        budget.take_entry::<(Box<str>, Arc<Entity>)>(table.len(), table.capacity(), size_of::<Entity>() + texts)?;
        table.entry(entity.name.clone()).or_insert_with(|| Arc::clone(entity));
        Ok(())
    }

    #[inline]
    pub(crate) fn attribute_list(&self, element: &str) -> Option<Arc<AttributeList>> {
        if self.has_attribute_lists.get() { self.declarations.lock().attributes.get(element).cloned() } else { None }
    }

    /// The first declaration of an attribute is the one that counts.
    pub(crate) fn declare_attribute(
        &self,
        element: &str,
        name: &str,
        is_tokenized: bool,
        default: Option<&str>,
    ) -> Step {
        let Declarations { attributes, budget, .. } = &mut *self.declarations.lock();
        self.has_attribute_lists.set(true);
        if !attributes.contains_key(element) {
            let size = size_of::<AttributeList>() + element.len();
            budget.take_entry::<(Box<str>, Arc<AttributeList>)>(attributes.len(), attributes.capacity(), size)?;
            attributes.insert(element.into(), Arc::default());
        }
        let Some(list) = attributes.get_mut(element).filter(|list| !list.is_tokenized.contains_key(name)) else {
            return Ok(());
        };
        let AttributeList { is_tokenized: types, defaults } = Arc::make_mut(list);
        budget.take_entry::<(Box<str>, bool)>(
            types.len(),
            types.capacity(),
            2 * name.len() + default.map_or(0, str::len),
        )?;
        types.insert(name.into(), is_tokenized);
        default.map_or(Ok(()), |value| budget.push(defaults, (name.into(), value.into())))
    }
}
