//! Translates a WGSL module of integer compute kernels into CUDA C++. `docs/gpu.md` lists the subset.
//!
//! Every function becomes an inlined member of one struct, which holds references to the module's variables. Each value
//! gets a temporary and vector operations are written out by component, which leaves the rest to nvcc's optimiser.

mod expressions;
mod statements;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt::Debug;

use naga::valid::{Capabilities, FunctionInfo, ModuleInfo, ValidationFlags, Validator};
use naga::{AddressSpace, ArraySize, BuiltIn, EntryPoint, GlobalVariable, Handle, Module, Scalar, Type, TypeInner};

/// The coder's inner loops fit in these without spilling. Two of its workgroups then leave a multiprocessor room for others.
const MOST_REGISTERS: u32 = 144;

/// What the host must know of a translated module.
#[derive(Debug)]
pub struct Translation {
    pub cuda: String,
    /// Whether each binding may be written.
    pub writable: Vec<bool>,
    /// Each entry point, and the threads in its workgroup.
    pub entries: Vec<(String, u32)>,
}

pub fn parse(wgsl: &str) -> Result<Module, String> {
    naga::front::wgsl::parse_str(wgsl).map_err(|error| error.emit_to_string(wgsl))
}

pub fn translate(wgsl: &str) -> Result<Translation, String> {
    let module = &parse(wgsl)?;
    let validated =
        Validator::new(ValidationFlags::all(), Capabilities::IMMEDIATES | Capabilities::MEMORY_DECORATION_COHERENT)
            .validate(module);
    let info = &validated.map_err(|error| error.emit_to_string(wgsl))?;
    let writer = Writer { module, info, tables: RefCell::default(), refused: RefCell::default() };
    // C++ lays a struct out as WGSL does, unless these are used.
    ["@align", "@size"].iter().filter(|word| wgsl.contains(**word)).for_each(|word| drop(writer.refuse(word)));
    let (cuda, refused) = (writer.source(), writer.refused.take());
    if !refused.is_empty() {
        return Err(format!("the CUDA generator does not translate {}", Vec::from_iter(refused).join(", ")));
    }
    let writable = writer.bindings().into_iter().map(is_writable).collect();
    let entries = module.entry_points.iter().map(|entry| (entry.name.clone(), threads(entry))).collect();
    Ok(Translation { cuda, writable, entries })
}

struct Writer<'a> {
    module: &'a Module,
    info: &'a ModuleInfo,
    /// The type and the value of each constant array.
    tables: RefCell<Vec<(String, String)>>,
    /// What lies outside the subset.
    refused: RefCell<BTreeSet<String>>,
}

/// One function of the module.
struct Scope<'a> {
    writer: &'a Writer<'a>,
    function: &'a naga::Function,
    info: &'a FunctionInfo,
}

impl Writer<'_> {
    fn source(&self) -> String {
        let variables = || self.module.global_variables.iter().map(|(_, variable)| variable);
        let structs: String = self.module.types.iter().filter_map(|(_, ty)| self.structure(ty)).collect();
        // A kernel is given the shared memory of only those that it uses.
        let shared = variables().filter(|variable| variable.space == AddressSpace::WorkGroup);
        let shared: String =
            shared.map(|it| format!("__shared__ {} {};\n", self.named(it.ty), name(&it.name))).collect();
        let members: Vec<_> = variables().filter(|variable| variable.space != AddressSpace::WorkGroup).collect();
        let references = members.iter().map(|it| format!("{}& {};\n", self.qualified(it), name(&it.name)));
        let references: String = references.collect();

        let entries = self.module.entry_points.iter();
        let functions = self.module.functions.iter().map(|(handle, function)| (function, &self.info[handle]));
        let mains = entries.clone().enumerate().map(|(index, it)| (&it.function, self.info.get_entry_point(index)));
        let functions: String = functions
            .chain(mains)
            .map(|(function, info)| Scope { writer: self, function, info }.definition())
            .collect();
        let kernels: String = entries.map(|entry| self.kernel(entry, &members)).collect();
        let table =
            |(number, (ty, value)): (_, (_, _))| format!("static __device__ const {ty} table{number} = {value};\n");
        let tables: String = self.tables.take().into_iter().enumerate().map(table).collect();
        let prelude = include_str!("prelude.cuh");
        format!("{prelude}\n{structs}{tables}{shared}\nstruct Invocation {{\n{references}{functions}}};\n{kernels}")
    }

    fn kernel(&self, entry: &EntryPoint, members: &[&GlobalVariable]) -> String {
        let (mut parameters, mut privates, mut referents) = (vec!["u32".to_owned()], String::new(), Vec::new());
        for variable in members {
            let (ty, name) = (self.qualified(variable), name(&variable.name));
            match variable.space {
                AddressSpace::Immediate => parameters[0] = format!("__grid_constant__ {ty} {name}"),
                // Each is a variable of its own, so that one with a dynamic index keeps no other out of registers.
                AddressSpace::Private => {
                    let value = variable.init.and_then(|init| self.constant(&self.module.global_expressions, init));
                    privates += &format!("{ty} {name} = {};\n", value.as_deref().unwrap_or("{}"));
                }
                AddressSpace::Storage { .. } => {}
                other => drop(self.refuse(other)),
            }
            referents.push(if variable.binding.is_some() { format!("*{name}") } else { name });
        }
        // With `__restrict__`, a buffer that other threads write could be read ahead of a barrier.
        parameters.extend(self.bindings().into_iter().map(|buffer| {
            let restrict = if is_writable(buffer) { "" } else { " __restrict__" };
            format!("{}*{restrict} {}", self.qualified(buffer), name(&buffer.name))
        }));
        let arguments = entry.function.arguments.iter().map(|argument| match &argument.binding {
            Some(naga::Binding::BuiltIn(BuiltIn::LocalInvocationIndex)) => "threadIdx.x".into(),
            Some(naga::Binding::BuiltIn(BuiltIn::WorkGroupId)) => "{{blockIdx.x, blockIdx.y, 0}}".into(),
            Some(naga::Binding::BuiltIn(other)) => self.refuse(other),
            _ => self.refuse(format_args!("inputs of an entry point that are not built-in values")),
        });
        let [parameters, referents, arguments] =
            [parameters, referents, arguments.collect()].map(|list| list.join(", "));
        let entry = &entry.name;
        format!(
            "\nextern \"C\" __global__ void __maxnreg__({MOST_REGISTERS}) {entry}({parameters}) {{\n\
             {privates}Invocation{{{referents}}}.{entry}_({arguments});\n}}\n"
        )
    }

    fn bindings(&self) -> Vec<&GlobalVariable> {
        let variables = self.module.global_variables.iter().map(|(_, variable)| variable);
        let mut bound: Vec<_> = variables.filter(|variable| variable.binding.is_some()).collect();
        bound.sort_by_key(|variable| variable.binding);
        if (0..).zip(&bound).any(|(binding, it)| it.binding != Some(naga::ResourceBinding { group: 0, binding })) {
            self.refuse(format_args!("bindings that are not 0, 1, 2 and so on of group 0"));
        }
        bound
    }

    fn structure(&self, ty: &Type) -> Option<String> {
        let TypeInner::Struct { members, .. } = &ty.inner else { return None };
        let member = |member: &naga::StructMember| {
            let is_vec3 =
                matches!(self.module.types[member.ty].inner, TypeInner::Vector { size: naga::VectorSize::Tri, .. });
            format!("{}{} {};\n", if is_vec3 { "alignas(16) " } else { "" }, self.named(member.ty), name(&member.name))
        };
        Some(format!("struct {} {{\n{}}};\n", name(&ty.name), members.iter().map(member).collect::<String>()))
    }

    fn qualified(&self, variable: &GlobalVariable) -> String {
        let is_constant = variable.space != AddressSpace::Private && !is_writable(variable);
        format!("{}{}", if is_constant { "const " } else { "" }, self.named(variable.ty))
    }

    fn named(&self, ty: Handle<Type>) -> String {
        match &self.module.types[ty] {
            Type { name: given, inner: TypeInner::Struct { .. } } => name(given),
            Type { inner, .. } => self.unnamed(inner),
        }
    }

    fn unnamed(&self, ty: &TypeInner) -> String {
        match *ty {
            TypeInner::Scalar(scalar) | TypeInner::Atomic(scalar) => self.scalar(scalar),
            TypeInner::Vector { size, scalar } => format!("Vec<{}, {}>", self.scalar(scalar), size as u8),
            TypeInner::Array { base, size: ArraySize::Constant(size), .. } => {
                format!("Array<{}, {size}>", self.named(base))
            }
            TypeInner::Array { base, size: ArraySize::Dynamic, .. } => format!("Unsized<{}>", self.named(base)),
            TypeInner::Pointer { base, space: AddressSpace::Function | AddressSpace::Private } => {
                self.named(base) + "&"
            }
            ref other => self.refuse(other),
        }
    }

    fn scalar(&self, scalar: Scalar) -> String {
        match scalar {
            Scalar::BOOL => "bool".into(),
            Scalar::I32 => "i32".into(),
            Scalar::U32 => "u32".into(),
            other => self.refuse(other),
        }
    }

    /// Notes something that is outside the subset, and returns text to stand in for it.
    fn refuse(&self, what: impl Debug) -> String {
        self.refused.borrow_mut().insert(format!("{what:?}"));
        String::new()
    }
}

/// The underscore keeps it apart from the names of C++ and of the generator.
fn name(given: &Option<String>) -> String {
    format!("{}_", given.as_deref().unwrap_or("unnamed"))
}

fn is_writable(variable: &GlobalVariable) -> bool {
    matches!(variable.space, AddressSpace::Storage { access } if access.contains(naga::StorageAccess::STORE))
}

fn threads(entry: &EntryPoint) -> u32 {
    entry.workgroup_size.iter().product()
}
