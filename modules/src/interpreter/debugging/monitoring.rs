//! `sys.monitoring`.

use pyweft_objects::builtins::SimpleNamespace;
use pyweft_objects::prelude::*;
use pyweft_vm::Code;
use pyweft_vm::observe::{Event, TOOL_COUNT, Tools};

pub fn create(t: &mut Thread) -> PyResult<Ref<Module>> {
    let (module, tools) = (Module::new("sys.monitoring", t)?, t.state::<Tools>());
    module.add_functions(Monitoring::functions(), t)?;
    module.add("DISABLE", &tools.disable, t)?;
    module.add("MISSING", &tools.missing, t)?;
    for (name, id) in [("DEBUGGER_ID", 0), ("COVERAGE_ID", 1), ("PROFILER_ID", 2), ("OPTIMIZER_ID", 5)] {
        module.add(name, id, t)?;
    }
    let events = Event::ALL.iter().map(|event| (event.name(), event.bit().into())).chain([("NO_EVENTS", 0.into())]);
    module.add("events", SimpleNamespace::create(events, t)?, t)?;
    Ok(module)
}

struct ToolId(usize);

impl FromArg<'_> for ToolId {
    fn from_arg(value: &Value, _: Site, t: &mut Thread) -> PyResult<Self> {
        let id: i32 = value.convert(t)?;
        let valid = usize::try_from(id).ok().filter(|id| *id < TOOL_COUNT);
        valid.map(ToolId).ok_or_else(|| value_error(format!("invalid tool {id} (must be between 0 and 5)")))
    }
}

fn code_of(code: &Value) -> PyResult<&Code> {
    code.downcast::<Code>().map(|code| &**code).ok_or_else(|| type_error("code must be a code object"))
}

fn set_events(ToolId(tool): ToolId, code: Option<&Code>, event_set: i32, t: &mut Thread) -> PyResult<()> {
    let (mut events, after_calls) = (event_set as u32, Event::NativeReturn.bit() | Event::NativeRaise.bit());
    let calls = after_calls | Event::Call.bit();
    if events >> Event::ALL.len() == 0 && events & after_calls != 0 && events & calls != calls {
        return Err(value_error("cannot set C_RETURN or C_RAISE events independently"));
    }
    if events & Event::Branch.bit() != 0 {
        events |= Event::BranchLeft.bit() | Event::BranchRight.bit();
    }
    events &= !(after_calls | Event::Branch.bit());
    let allowed: u32 =
        Event::ALL.iter().filter(|event| code.is_none() || event.is_local()).map(|event| event.bit()).sum();
    if events & !allowed != 0 {
        return Err(value_error(format!(
            "invalid {}event set {event_set:#x}",
            if code.is_some() { "local " } else { "" }
        )));
    }
    let tools = t.state::<Tools>();
    if tools.name(tool).is_empty() {
        return Err(value_error(format!("tool {tool} is not in use")));
    }
    tools.set_events(tool, code, events, t);
    Ok(())
}

struct Monitoring;

#[functions("sys.monitoring")]
impl Monitoring {
    /// Claim an identifier for the tool called `name`.
    fn use_tool_id(tool_id: ToolId, name: &Value, t: &mut Thread) -> PyResult<()> {
        if !name.is_a::<Str>() {
            return Err(value_error("tool name must be a str"));
        }
        let tools = t.state::<Tools>();
        let slot = tools.name(tool_id.0);
        if !slot.is_empty() || !slot.get_or_insert(name, t).is(name) {
            return Err(value_error(format!("tool {} is already in use", tool_id.0)));
        }
        Ok(())
    }

    /// Drop the tool's events and callbacks, and keep its identifier.
    fn clear_tool_id(tool_id: ToolId, t: &mut Thread) {
        t.state::<Tools>().clear(tool_id.0, t);
    }

    /// Drop the tool's events and callbacks, and give up its identifier.
    fn free_tool_id(tool_id: ToolId, t: &mut Thread) {
        t.state::<Tools>().clear(tool_id.0, t);
        t.state::<Tools>().name(tool_id.0).take(t);
    }

    /// Give the name of the tool that has this identifier, or `None`.
    fn get_tool(tool_id: ToolId, t: &mut Thread) -> Option<Value> {
        t.state::<Tools>().name(tool_id.0).get()
    }

    /// Set the tool's callback for one event, and give the one that it had.
    fn register_callback(tool_id: ToolId, event: i32, func: Value, t: &mut Thread) -> PyResult<Option<Value>> {
        if event.count_ones() != 1 {
            return Err(value_error("The callback can only be set for one event at a time"));
        }
        let known = Event::ALL
            .get(event.trailing_zeros() as usize)
            .ok_or_else(|| value_error(format!("invalid event {event}")))?;
        crate::support::audit("sys.monitoring.register_callback", std::slice::from_ref(&func), t)?;
        Ok(t.state::<Tools>().set_callback(tool_id.0, *known, func.unless_none(), t))
    }

    /// Give the events that the tool gets from all code.
    fn get_events(tool_id: ToolId, t: &mut Thread) -> u32 {
        t.state::<Tools>().events(tool_id.0, None)
    }

    /// Choose the events that the tool gets from all code.
    fn set_events(tool_id: ToolId, event_set: i32, t: &mut Thread) -> PyResult<()> {
        set_events(tool_id, None, event_set, t)
    }

    /// Give the further events that the tool gets from one code object.
    fn get_local_events(tool_id: ToolId, code: &Value, t: &mut Thread) -> PyResult<u32> {
        Ok(t.state::<Tools>().events(tool_id.0, Some(code_of(code)?)))
    }

    /// Choose the further events that the tool gets from one code object.
    fn set_local_events(tool_id: ToolId, code: &Value, event_set: i32, t: &mut Thread) -> PyResult<()> {
        set_events(tool_id, Some(code_of(code)?), event_set, t)
    }

    /// Turn events on again wherever a callback has returned `DISABLE`.
    fn restart_events(t: &mut Thread) {
        t.state::<Tools>().restart();
    }

    fn _all_events(t: &mut Thread) -> PyResult<Ref<Dict>> {
        let (tools, all) = (t.state::<Tools>(), Dict::new());
        for event in Event::ALL {
            let listeners: u32 =
                (0..TOOL_COUNT).map(|tool| u32::from(tools.events(tool, None) & event.bit() != 0) << tool).sum();
            if listeners != 0 {
                all.set_str(event.name(), listeners, t)?;
            }
        }
        Ok(all)
    }
}
