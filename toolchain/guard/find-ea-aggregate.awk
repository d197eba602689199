# Reads preprocessed C, and prints the place of the first `__ea` that is not plainly on a scalar: a number, a vector
# of 16 bytes, a pointer or void. An unrepaired GCC miscompiles structs, array types and complex numbers there.

BEGIN {
  split("void char short int long float double signed unsigned _Bool __int128 enum", words)
  for (i in words) scalar[words[i]] = 1
}

/^# [0-9]+ "/ { line = $2; file = $0; sub(/^[^"]*"/, "", file); sub(/"[^"]*$/, "", file); next }
/^#/ { line++; next }

{
  gsub(/"([^"\\]|\\.)*"|'([^'\\]|\\.)*'/, "0")
  gsub(/__attribute__ *\(\( *(__spu_vector__|_*vector_size_* *\( *16 *\)) *\)\)/, " ")
  gsub(/[^A-Za-z0-9_ \t]/, " & ")
  for (i = 1; i <= NF; i++) {
    token[++count] = $i
    if ($i == "__ea") place[count] = file ":" line
  }
  line++
}

function is_word(at) { return token[at] ~ /^[A-Za-z_]/ }

# Whether the run of words round `at` specifies a scalar. Sets `after` to the token that follows it.
function specifies_scalar(at,    found) {
  while (is_word(at - 1)) at--
  found = token[at - 1] == "*"
  for (after = at; is_word(after); after++) {
    if (token[after] ~ /^(struct|union|_Complex|__complex__|__complex|typeof|__typeof|__typeof__)$/) return 0
    if (scalar[token[after]]) found = 1
  }
  return found
}

# Notes the name that the typedef at `at` declares, if that is plainly a scalar.
function read_typedef(at,    is_scalar) {
  is_scalar = specifies_scalar(at)
  for (at++; is_word(at) || token[at] == "*"; at++)
    if (token[at] == "*") is_scalar = 1
  if (token[at] == ";") scalar[token[at - 1]] = is_scalar
}

END {
  for (at = 1; at <= count; at++) {
    if (token[at] == "typedef") read_typedef(at)
    if (token[at] == "__ea" && (!specifies_scalar(at) || token[after] token[after + 1] == "(*")) {
      print place[at]
      exit
    }
  }
}
