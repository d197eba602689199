//! Checks the rules of the IR that the passes and the back end rely on.

use super::{Dominators, Function, Op, Terminator, Type, Value};

/// Reports the first broken rule, if any.
pub(crate) fn verify(func: &Function) -> Result<(), String> {
    let predecessors = func.predecessors();
    let dominators = Dominators::new(&predecessors);
    let mut defined_in = vec![None; func.insts.len()];
    for (id, block) in func.blocks.iter().enumerate() {
        let check_use = |defined_in: &[Option<usize>], value: Value| match defined_in[value.index()] {
            _ if func[value].op.is_constant() => Ok(()),
            Some(defining) if dominators.dominates(defining, id) && func[value].op.result().is_some() => {
                Ok(())
            }
            _ => Err(format!("block {id} uses v{}, which is not defined there", value.0)),
        };
        block.params.iter().for_each(|param| defined_in[param.index()] = Some(id));
        for &value in &block.insts {
            func.uses(value).try_for_each(|used| check_use(&defined_in, used))?;
            if func[value]
                .operands()
                .enumerate()
                .any(|(n, arg)| func.type_of(arg) != operand_type(func[value].op, n))
            {
                return Err(format!("v{} has an operand of the wrong type", value.0));
            }
            if defined_in[value.index()].replace(id).is_some() {
                return Err(format!("v{} is defined twice", value.0));
            }
        }
        func.end_uses(id).try_for_each(|used| check_use(&defined_in, used))?;
        let types = |values: &[Value]| values.iter().map(|&value| func.type_of(value)).collect::<Vec<_>>();
        let edges_hold = match block.end {
            Terminator::Jump(to) => {
                types(&block.end_args) == types(&func.blocks[to].params)
                    && (to > id || (func.blocks[to].preheader.is_some() && dominators.dominates(to, id)))
            }
            _ => block.successors().all(|to| to > id && predecessors[to].len() == 1),
        };
        if !edges_hold {
            return Err(format!("block {id} ends in a bad edge"));
        }
    }
    Ok(())
}

fn operand_type(mut op: Op, position: usize) -> Type {
    use Op::*;
    if matches!(op, Narrow | Unscale | Wide(_) | RoundToSingle) {
        return Type::Wide;
    }
    let takes_words =
        matches!(
            op,
            Lookup(_) | FromWord | Scalar(_) | Extend(_) | Compare(_) | ExitIf(..) | GuardStore { .. }
        ) || matches!(op, StoreElement { .. } | WrapAddress { .. } | SetMfcParameter(_) | Channel(..))
            || matches!(op, Marks { .. } | ExitIfMarked(_) | RecordStore { .. } | RecordPop(_))
            || matches!(op, PushCall(_) | PopCall | Trace(_));
    let starts_with_word =
        op.offset_mut().is_some() || matches!(op, RowOffset(_) | Row(_) | ShuffleByRow(_) | BlendByRow(_));
    if takes_words || (position == 0 && starts_with_word) { Type::Word } else { Type::Vector }
}
