/* A GCC pass that reduces every use of __ea memory to loads and stores that the back end gets right.
   `apply` includes this file in the SPU back end. Part of cell-spe: MIT OR Apache-2.0.

   The back end sends an access through the software cache only if it is a plain move of one aligned value
   of at most 16 bytes. It takes the address of any other for one in local store. So this pass splits
   aggregates into aligned pieces, and bit-fields and misaligned numbers into bytes.

   It runs twice. The early run comes before the control-flow graph, where a copy can still become a loop.
   The late run follows the optimisers, which may have learned that an address is misaligned.  */

#include "context.h"
#include "tree-pass.h"
#include "ssa.h"
#include "gimple-iterator.h"
#include "tree-into-ssa.h"

static bool
ea_pointer_type_p (tree type)
{
  return POINTER_TYPE_P (type) && TYPE_ADDR_SPACE (TREE_TYPE (type)) == ADDR_SPACE_EA;
}

/* The variable or the dereferenced pointer of which REF is a part.  */
static tree
outermost_object (tree ref)
{
  while (handled_component_p (ref) || TREE_CODE (ref) == WITH_SIZE_EXPR)
    ref = TREE_OPERAND (ref, 0);
  return ref;
}

/* Whether REF lies in __ea memory. Its own type does not tell, as GCC often drops the qualifier there.  */
static bool
ea_reference_p (tree ref)
{
  if (!ref)
    return false;
  tree object = outermost_object (ref);
  if (TREE_CODE (object) == MEM_REF)
    return ea_pointer_type_p (TREE_TYPE (TREE_OPERAND (object, 0)));
  return VAR_P (object) && is_global_var (object) && TYPE_ADDR_SPACE (TREE_TYPE (object)) == ADDR_SPACE_EA;
}

/* For the optimisers that must leave a load or a store of __ea memory alone.  */
bool
spu_ea_access_p (gimple *stmt)
{
  return (gimple_assign_single_p (stmt)
          && (ea_reference_p (gimple_assign_lhs (stmt)) || ea_reference_p (gimple_assign_rhs1 (stmt))));
}

/* For those that must leave alone a function that has an __ea pointer.  */
bool
spu_has_ea_pointer_p (function *fun)
{
  unsigned index;
  tree name;
  FOR_EACH_SSA_NAME (index, name, fun)
    if (ea_pointer_type_p (TREE_TYPE (name)))
      return true;
  return false;
}

namespace {

/* The widest single access, in bytes.  */
const unsigned QUADWORD = 16;
/* A copy of more pieces than this is a loop.  */
const unsigned MOST_UNROLLED_PIECES = 16;

tree
unsigned_type_of_bits (unsigned bits)
{
  return build_nonstandard_integer_type (bits, 1);
}

/* POINTER plus a signed number of BYTES. With -mea64 the sum is made in integers, because GCC's pointer
   offsets have 32 bits, and its optimisers widen negative ones without their sign.  */
tree
offset_pointer (tree pointer, tree bytes)
{
  tree type = TREE_TYPE (pointer);
  if (TYPE_PRECISION (type) == TYPE_PRECISION (sizetype))
    return fold_build_pointer_plus (pointer, bytes);
  tree number = unsigned_type_of_bits (TYPE_PRECISION (type));
  bytes = fold_convert (number, fold_convert (ssizetype, bytes));
  return fold_convert (type, fold_build2 (PLUS_EXPR, number, fold_convert (number, pointer), bytes));
}

/* VALUE shifted left by COUNT bits, or right if COUNT is negative.  */
tree
shifted (tree value, int count)
{
  return fold_build2 (count < 0 ? RSHIFT_EXPR : LSHIFT_EXPR, TREE_TYPE (value), value,
                      build_int_cst (integer_type_node, abs (count)));
}

/* Where an object lies, in either address space.  */
struct place
{
  /* The address of its first byte.  */
  tree address;
  /* The bits of that byte that come before it, and its own bits.  */
  int first_bit;
  HOST_WIDE_INT bits;
  /* In bytes.  */
  unsigned alignment;
  /* It is a member of a struct with the attribute scalar_storage_order.  */
  bool little_endian;
  bool is_volatile;

  int bytes () const { return CEIL (first_bit + bits, BITS_PER_UNIT); }

  /* How far left its byte INDEX is shifted in its value.  */
  int shift_of_byte (int index) const
  {
    int start = index * BITS_PER_UNIT - first_bit;
    return little_endian ? start : bits - BITS_PER_UNIT - start;
  }
};

/* Builds the statements that replace one statement.  */
class lowering
{
public:
  gimple_seq statements;

  lowering () : statements (NULL) {}

  /* Adds TO = FROM, of which either or both may be in __ea memory.  */
  void assign (tree to, tree from)
  {
    if (!is_gimple_reg_type (TREE_TYPE (to)))
      return copy (to, from);
    if (ea_reference_p (from))
      from = load (from);
    if (ea_reference_p (to))
      store (to, from);
    else
      emit (to, from);
  }

  /* Adds a plain TO = FROM.  */
  void emit (tree to, tree from)
  {
    from = evaluate (fold_convert (TYPE_MAIN_VARIANT (TREE_TYPE (to)), from));
    gimple_seq_add_stmt (&statements, gimple_build_assign (unshare_expr (to), from));
  }

  place locate (tree ref)
  {
    poly_int64 bits, position;
    tree offset;
    machine_mode mode;
    int is_unsigned, reversed, is_volatile = 0;
    tree object = get_inner_reference (ref, &bits, &position, &offset, &mode, &is_unsigned, &reversed,
                                       &is_volatile);
    tree address;
    if (TREE_CODE (object) == MEM_REF)
      address = offset_pointer (TREE_OPERAND (object, 0), TREE_OPERAND (object, 1));
    else
      {
        mark_addressable (object);
        address = build_fold_addr_expr (object);
      }
    if (offset)
      address = offset_pointer (address, offset);
    address = offset_pointer (address, ssize_int (bits_to_bytes_round_down (position)));

    place result;
    result.address = evaluate (address);
    result.first_bit = num_trailing_bits (position);
    result.bits = bits.to_constant ();
    result.alignment = MAX (get_object_alignment (ref) / BITS_PER_UNIT, 1);
    result.little_endian = reversed;
    /* Expansion would otherwise put off a load until a call's registers are being filled, where a cache miss
       overwrites them. It would also build a vector in place, lane by lane.  */
    bool is_late = gimple_in_ssa_p (cfun);
    result.is_volatile = is_volatile || TREE_THIS_VOLATILE (ref) || (is_late && ea_reference_p (ref));
    return result;
  }

private:
  /* Computes EXPRESSION, and gives a constant or a register.  */
  tree evaluate (tree expression)
  {
    expression = unshare_expr (expression);
    gimplify_expr (&expression, &statements, NULL, is_gimple_val, fb_rvalue);
    return expression;
  }

  /* The value of TYPE at OFFSET bytes into WHERE. It may alias anything, unless ALIAS_TYPE says otherwise.  */
  tree piece (const place &where, tree offset, tree type, tree alias_type = ptr_type_node)
  {
    addr_space_t space = TYPE_ADDR_SPACE (TREE_TYPE (TREE_TYPE (where.address)));
    type = build_qualified_type (TYPE_MAIN_VARIANT (type), ENCODE_QUAL_ADDR_SPACE (space));
    tree address = evaluate (offset_pointer (where.address, offset));
    tree ref = fold_build2 (MEM_REF, type, address, build_int_cst (alias_type, 0));
    TREE_THIS_VOLATILE (ref) = TREE_SIDE_EFFECTS (ref) = where.is_volatile;
    return ref;
  }

  tree byte (const place &where, int index) { return piece (where, size_int (index), unsigned_char_type_node); }

  static bool is_one_move (const place &where, tree type)
  {
    unsigned size = int_size_in_bytes (type);
    return (TYPE_MODE (type) != BLKmode && !where.little_endian && where.first_bit == 0
            && where.bits == size * BITS_PER_UNIT && size <= MIN (where.alignment, QUADWORD));
  }

  /* A variable in local store, through which a value can be copied in pieces.  */
  static tree buffer_for (tree type)
  {
    tree buffer = create_tmp_var (TYPE_MAIN_VARIANT (type));
    TREE_ADDRESSABLE (buffer) = 1;
    return buffer;
  }

  static tree part (tree_code code, tree complex)
  {
    return fold_build1 (code, TREE_TYPE (TREE_TYPE (complex)), complex);
  }

  /* The unsigned type in which the bytes of a TYPE are joined.  */
  static tree word_for (tree type) { return unsigned_type_of_bits (MAX (tree_to_uhwi (TYPE_SIZE (type)), 32)); }

  tree load (tree ref)
  {
    tree type = TYPE_MAIN_VARIANT (TREE_TYPE (ref));
    if (TREE_CODE (type) == COMPLEX_TYPE)
      return build2 (COMPLEX_EXPR, type, load (part (REALPART_EXPR, ref)), load (part (IMAGPART_EXPR, ref)));
    place where = locate (ref);
    if (is_one_move (where, type))
      return evaluate (piece (where, size_zero_node, type, reference_alias_ptr_type (ref)));
    if (VECTOR_TYPE_P (type))
      {
        tree buffer = buffer_for (type);
        copy (buffer, ref);
        return evaluate (buffer);
      }

    tree word = word_for (type), value = build_zero_cst (word);
    for (int index = 0; index < where.bytes (); index++)
      {
        tree bits = shifted (fold_convert (word, evaluate (byte (where, index))), where.shift_of_byte (index));
        value = evaluate (fold_build2 (BIT_IOR_EXPR, word, value, bits));
      }
    if (SCALAR_FLOAT_TYPE_P (type))
      return fold_build1 (VIEW_CONVERT_EXPR, type, value);
    /* Drops the neighbours' bits, and extends the sign.  */
    int spare = TYPE_PRECISION (word) - where.bits;
    value = fold_convert (signed_or_unsigned_type_for (TYPE_UNSIGNED (type), word), shifted (value, spare));
    return fold_convert (type, shifted (value, -spare));
  }

  void store (tree ref, tree value)
  {
    tree type = TYPE_MAIN_VARIANT (TREE_TYPE (ref));
    value = evaluate (value);
    if (TREE_CODE (type) == COMPLEX_TYPE)
      {
        store (part (REALPART_EXPR, ref), part (REALPART_EXPR, value));
        return store (part (IMAGPART_EXPR, ref), part (IMAGPART_EXPR, value));
      }
    place where = locate (ref);
    if (is_one_move (where, type))
      return emit (piece (where, size_zero_node, type, reference_alias_ptr_type (ref)), value);
    if (VECTOR_TYPE_P (type))
      {
        tree buffer = buffer_for (type);
        emit (buffer, value);
        return copy (ref, buffer);
      }

    tree word = word_for (type), octet = unsigned_char_type_node;
    value = evaluate (fold_build1 (SCALAR_FLOAT_TYPE_P (type) ? VIEW_CONVERT_EXPR : NOP_EXPR, word, value));
    tree field = wide_int_to_tree (word, wi::mask (where.bits, false, TYPE_PRECISION (word)));
    for (int index = 0; index < where.bytes (); index++)
      {
        tree mask = fold_convert (octet, shifted (field, -where.shift_of_byte (index)));
        tree bits = fold_convert (octet, shifted (value, -where.shift_of_byte (index)));
        if (!integer_all_onesp (mask))
          {
            tree others = fold_build1 (BIT_NOT_EXPR, octet, mask);
            others = fold_build2 (BIT_AND_EXPR, octet, evaluate (byte (where, index)), others);
            bits = fold_build2 (BIT_IOR_EXPR, octet, others, fold_build2 (BIT_AND_EXPR, octet, bits, mask));
          }
        emit (byte (where, index), bits);
      }
  }

  /* Copies between two objects in the widest pieces that both are aligned for.  */
  void copy (tree to, tree from)
  {
    if (TREE_CLOBBER_P (from))
      return;
    /* A string may be shorter than the array that it fills.  */
    if (TREE_CODE (from) == STRING_CST)
      {
        tree buffer = buffer_for (TREE_TYPE (to));
        gimple_seq_add_stmt (&statements, gimple_build_assign (buffer, from));
        from = buffer;
      }
    /* The only constructor that is left by now is the empty one.  */
    bool clears = TREE_CODE (from) == CONSTRUCTOR;
    place target = locate (to), source = clears ? target : locate (from);
    unsigned size = target.bytes ();
    unsigned step = least_bit_hwi (size | target.alignment | source.alignment | QUADWORD);
    tree type = step == QUADWORD ? build_vector_type (unsigned_type_node, 4)
                                 : unsigned_type_of_bits (step * BITS_PER_UNIT);
    if (size / step <= MOST_UNROLLED_PIECES)
      {
        for (unsigned offset = 0; offset < size; offset += step)
          copy_piece (target, clears ? NULL : &source, size_int (offset), type);
        return;
      }

    gcc_assert (!gimple_in_ssa_p (cfun));
    tree offset = create_tmp_reg (sizetype);
    tree again = create_artificial_label (UNKNOWN_LOCATION), done = create_artificial_label (UNKNOWN_LOCATION);
    emit (offset, size_zero_node);
    gimple_seq_add_stmt (&statements, gimple_build_label (again));
    copy_piece (target, clears ? NULL : &source, offset, type);
    emit (offset, size_binop (PLUS_EXPR, offset, size_int (step)));
    gimple_seq_add_stmt (&statements, gimple_build_cond (NE_EXPR, offset, size_int (size), again, done));
    gimple_seq_add_stmt (&statements, gimple_build_label (done));
  }

  /* Without a SOURCE, stores zeros.  */
  void copy_piece (const place &target, const place *source, tree offset, tree type)
  {
    tree value = source ? evaluate (piece (*source, offset, type)) : build_zero_cst (type);
    emit (piece (target, offset, type), value);
  }
};

/* Inserts what LOWERED has built before the statement at AT.  */
void
insert_before (gimple_stmt_iterator *at, const lowering &lowered)
{
  gimple_seq_set_location (lowered.statements, gimple_location (gsi_stmt (*at)));
  gsi_insert_seq_before (at, lowered.statements, GSI_SAME_STMT);
}

/* Replaces the assignment at AT if it accesses __ea memory.  */
void
lower_access (gimple_stmt_iterator *at)
{
  gimple *stmt = gsi_stmt (*at);
  if (!spu_ea_access_p (stmt))
    return;
  lowering lowered;
  lowered.assign (gimple_assign_lhs (stmt), gimple_assign_rhs1 (stmt));
  insert_before (at, lowered);
  if (gimple_in_ssa_p (cfun) && gimple_vdef (stmt))
    {
      unlink_stmt_vdef (stmt);
      release_ssa_name (gimple_vdef (stmt));
    }
  gsi_replace (at, gimple_build_nop (), false);
}

/* Replaces the assignment at AT if it computes an address with -mea64. See offset_pointer.  */
void
lower_address (gimple_stmt_iterator *at)
{
  gimple *stmt = gsi_stmt (*at);
  if (spu_ea_model == 32 || !is_gimple_assign (stmt) || !ea_pointer_type_p (TREE_TYPE (gimple_assign_lhs (stmt))))
    return;
  lowering lowered;
  tree operand = gimple_assign_rhs1 (stmt), address;
  if (gimple_assign_rhs_code (stmt) == POINTER_PLUS_EXPR)
    address = offset_pointer (operand, gimple_assign_rhs2 (stmt));
  else if (TREE_CODE (operand) == ADDR_EXPR && !is_gimple_min_invariant (operand))
    address = lowered.locate (TREE_OPERAND (operand, 0)).address;
  else
    return;
  lowered.emit (gimple_assign_lhs (stmt), address);
  insert_before (at, lowered);
  gsi_replace (at, gimple_build_nop (), false);
}

enum direction { INPUT, OUTPUT };

/* If *OPERAND of the call or asm at AT is in __ea memory, passes it through a local variable.  */
void
stage_operand (gimple_stmt_iterator *at, tree *operand, direction way)
{
  if (!ea_reference_p (*operand))
    return;
  tree local = create_tmp_reg (TYPE_MAIN_VARIANT (TREE_TYPE (*operand)));
  lowering lowered;
  if (way == INPUT)
    {
      lowered.assign (local, *operand);
      insert_before (at, lowered);
    }
  else
    {
      lowered.assign (*operand, local);
      gimple_seq_set_location (lowered.statements, gimple_location (gsi_stmt (*at)));
      gsi_insert_seq_after (at, lowered.statements, GSI_SAME_STMT);
    }
  *operand = local;
}

void
stage_operands (gimple_stmt_iterator *at)
{
  if (gcall *call = dyn_cast <gcall *> (gsi_stmt (*at)))
    {
      for (unsigned index = 0; index < gimple_call_num_args (call); index++)
        stage_operand (at, gimple_call_arg_ptr (call, index), INPUT);
      stage_operand (at, gimple_call_lhs_ptr (call), OUTPUT);
    }
  else if (gasm *assembly = dyn_cast <gasm *> (gsi_stmt (*at)))
    {
      for (unsigned index = 0; index < gimple_asm_ninputs (assembly); index++)
        stage_operand (at, &TREE_VALUE (gimple_asm_input_op (assembly, index)), INPUT);
      for (unsigned index = 0; index < gimple_asm_noutputs (assembly); index++)
        stage_operand (at, &TREE_VALUE (gimple_asm_output_op (assembly, index)), OUTPUT);
    }
}

/* Whether CALL gives an __ea pointer to one of GCC's own functions for local store. The front end refuses
   the user's calls of that kind, but GCC makes some itself, for va_arg and for structs of variable size.  */
bool
passes_ea_pointer_to_builtin (gcall *call)
{
  tree callee = gimple_call_fndecl (call);
  unsigned pointers = 0;
  if (gimple_call_internal_p (call, IFN_VA_ARG))
    pointers = 1;
  else if (callee && fndecl_built_in_p (callee, BUILT_IN_NORMAL))
    pointers = list_length (TYPE_ARG_TYPES (TREE_TYPE (callee)));
  for (unsigned index = 0; index < MIN (pointers, gimple_call_num_args (call)); index++)
    if (ea_pointer_type_p (TREE_TYPE (gimple_call_arg (call, index))))
      return true;
  return false;
}

/* The error for a STMT that cannot be lowered, or null.  */
const char *
refusal (gimple *stmt)
{
  const char *copy_it = "this operation works only on local store; "
                        "copy the %<__ea%> object to a local variable first, or use %<memcpy_ea%>";
  if (is_gimple_call (stmt) && passes_ea_pointer_to_builtin (as_a <gcall *> (stmt)))
    return copy_it;
  for (unsigned index = 0; index < gimple_num_ops (stmt); index++)
    {
      tree operand = gimple_op (stmt, index);
      if (!operand)
        continue;
      if (TREE_CODE (operand) == WITH_SIZE_EXPR && ea_reference_p (operand))
        return copy_it;
      if (TREE_CODE (operand) == TREE_LIST && ea_reference_p (TREE_VALUE (operand))
          && !strchr (TREE_STRING_POINTER (TREE_VALUE (TREE_PURPOSE (operand))), 'r'))
        return "an %<asm%> cannot address %<__ea%> memory; give this operand the constraint %<r%>";
      if (TREE_CODE (operand) == ADDR_EXPR && ea_reference_p (TREE_OPERAND (operand, 0))
          && !ea_pointer_type_p (TREE_TYPE (operand)))
        return "this address would lose its %<__ea%> qualifier; "
               "take the address of the whole object, and add an offset to it";
    }
  return NULL;
}

/* A temporary that GCC makes for an __ea value can inherit the qualifier, although it is in local store.  */
void
unqualify_temporaries (gimple *stmt)
{
  for (unsigned index = 0; index < gimple_num_ops (stmt); index++)
    if (tree operand = gimple_op (stmt, index))
      {
        tree object = outermost_object (operand);
        if (auto_var_in_fn_p (object, current_function_decl) && TYPE_ADDR_SPACE (TREE_TYPE (object)))
          TREE_TYPE (object) = build_qualified_type (TREE_TYPE (object),
                                                     TYPE_QUALS_NO_ADDR_SPACE (TREE_TYPE (object)));
      }
}

const pass_data early_pass_data = { GIMPLE_PASS, "ealower", OPTGROUP_NONE, TV_NONE, PROP_gimple_leh, 0, 0, 0, 0 };

struct early_pass : gimple_opt_pass
{
  early_pass () : gimple_opt_pass (early_pass_data, g) {}

  unsigned execute (function *fun)
  {
    gimple_seq body = gimple_body (fun->decl);
    push_gimplify_context ();
    for (gimple_stmt_iterator at = gsi_start (body); !gsi_end_p (at); gsi_next (&at))
      {
        gimple *stmt = gsi_stmt (at);
        if (is_gimple_debug (stmt))
          continue;
        if (const char *message = refusal (stmt))
          {
            error_at (gimple_location (stmt), message);
            continue;
          }
        unqualify_temporaries (stmt);
        stage_operands (&at);
        lower_access (&at);
        lower_address (&at);
      }
    pop_gimplify_context (NULL);
    gimple_set_body (fun->decl, body);
    return 0;
  }
};

const pass_data late_pass_data = { GIMPLE_PASS, "eafinish", OPTGROUP_NONE, TV_NONE, PROP_ssa, 0, 0, 0, 0 };

struct late_pass : gimple_opt_pass
{
  late_pass () : gimple_opt_pass (late_pass_data, g) {}

  unsigned execute (function *fun)
  {
    bool changed = false;
    basic_block block;
    push_gimplify_context (/*in_ssa=*/true);
    FOR_EACH_BB_FN (block, fun)
      for (gimple_stmt_iterator at = gsi_start_bb (block); !gsi_end_p (at); gsi_next (&at))
        {
          changed |= spu_ea_access_p (gsi_stmt (at));
          lower_access (&at);
        }
    pop_gimplify_context (NULL);
    if (!changed)
      return 0;
    mark_virtual_operands_for_renaming (fun);
    return TODO_update_ssa_only_virtuals;
  }
};

} // namespace

void
spu_register_ea_passes ()
{
  register_pass (new early_pass, PASS_POS_INSERT_AFTER, "eh", 1);
  register_pass (new late_pass, PASS_POS_INSERT_BEFORE, "optimized", 1);
}
