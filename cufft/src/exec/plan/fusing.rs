//! Offers a transform to the fused route, and adds its kernels with the copies that they need.

use super::{Planner, memory_order};
use crate::exec::fused::{self, Kernel, Request, Slot};
use crate::exec::pass::{Core, Operand, Pass, Role};
use crate::ir::{ArrayRef, Kind, Node, Transform, Type};

impl Planner<'_> {
    /// Takes the fused route, if it can be taken and is either forced or faster.
    pub(super) fn fuse(
        &mut self,
        transform: &Transform,
        source: &Node,
        output: Option<&ArrayRef>,
    ) -> Option<Node> {
        let resources = self.target.resources?;
        let output_type = transform.kind.output_type(source.element());
        let input_type = match transform.kind {
            Kind::RealInverse => source.element().complex(),
            _ => source.element(),
        };
        let order = memory_order(output, source.shape().len());
        let mut usable_or_scratch = |array: Option<&ArrayRef>, shape: &[usize], element| match array
            .filter(|array| self.suits_kernel(array, element))
        {
            Some(array) => array.clone(),
            None => self.new_scratch(shape, order.iter().copied(), element),
        };
        let mut input = usable_or_scratch(source.as_array(), source.shape(), input_type);
        let result =
            usable_or_scratch(output, &transform.output_shape(source.shape()), output_type);
        let request = Request {
            transform,
            precision: input_type.precision(),
            input: self.operand(&input, Role::Input).array.layout,
            output: self.operand(&result, Role::Output).array.layout,
            has_complex_input: input_type.is_complex(),
            is_exact: self.target.is_exact(),
            resources: &resources,
        };
        let plan = match transform.route {
            Some(_) => fused::Plan::new(&request),
            None => fused::choose(&request).or_else(|| {
                // The result's place can hold a copy of the input that needs no other change.
                let is_alike = (input.element, input.shape()) == (result.element, result.shape());
                let is_transposed = is_alike && input.layout.order() != result.layout.order();
                input = is_transposed.then(|| result.clone())?;
                fused::choose_after_copy(&request)
            }),
        }?;

        self.map(&input, None, source);
        let mut between_shape = result.layout.shape.clone();
        let real_axis = transform.last_axis().index;
        between_shape[real_axis] = input.shape()[real_axis];
        let between =
            self.new_scratch(&between_shape, plan.order.iter().rev().copied(), input_type);
        for kernel in &plan.kernels {
            self.push_kernel(kernel, |slot| match slot {
                Slot::Input => &input,
                Slot::Between => &between,
                Slot::Output => &result,
            });
        }
        Some(result.read())
    }

    fn push_kernel<'a>(&mut self, kernel: &Kernel, array: impl Fn(Slot) -> &'a ArrayRef) {
        let passes = kernel.passes();
        let data = |slot, shape: &[usize], role| {
            let mut operand = self.kernel_operand(array(slot), role);
            operand.array.layout.shape = shape.into();
            operand
        };
        let mut operands = vec![data(passes[0].source, &passes[0].input_shape, Role::Input)];
        operands.extend(
            passes
                .iter()
                .map(|pass| data(pass.target, &pass.output_shape, Role::Output)),
        );
        for table in passes.iter().flat_map(|pass| pass.tables()) {
            let array = table.as_array().expect("a table is a constant").clone();
            operands.push(Operand {
                needs_alignment: true,
                ..self.moving(array, |_| 0, Role::Input)
            });
        }
        if kernel.counters() > 0 {
            // Two counters fit in each index.
            let words = kernel.counters().div_ceil(2);
            let counters = self.new_scratch(&[], 0..0, Type::Index);
            *self.scratch.last_mut().expect("it was just added") *= words;
            let counters = ArrayRef::packed(counters.buffer, Type::Index, &[words]);
            let operands_to_clear = vec![self.moving(counters.clone(), |_| 0, Role::Output)];
            self.passes.push(Pass {
                core: Core::Clear,
                operands: operands_to_clear,
            });
            operands.push(self.moving(counters, |_| 0, Role::Overwritten));
        }
        let core = Core::Kernel(kernel.call().into());
        self.passes.push(Pass { core, operands });
    }
}
