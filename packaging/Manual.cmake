# Writes the man page to OUTPUT. Commands and options come from the help of the program ADVERB, so
# the two cannot drift apart.

function(help_of result)
  execute_process(COMMAND ${ADVERB} ${ARGN} --help OUTPUT_VARIABLE help COMMAND_ERROR_IS_FATAL ANY)
  set(${result} "${help}" PARENT_SCOPE)
endfunction()

# Appends a subsection to COMMANDS for each subcommand of the given words, and for theirs in turn.
function(describe_subcommands)
  help_of(help ${ARGN})
  string(REGEX MATCH "\nSubcommands:(\n  [^\n]*)*" section "${help}")
  string(REGEX MATCHALL "\n  [a-z-]+" names "${section}")
  foreach(name IN LISTS names)
    string(STRIP "${name}" name)
    help_of(text ${ARGN} ${name})
    string(REGEX REPLACE "  -h,--help[^\n]*\n" "" text "${text}")
    string(REPLACE "\nOptions:\n\n" "\n" text "${text}")
    string(REPLACE "\\" "\\e" text "${text}")
    string(REPLACE "-" "\\-" text "${text}")
    string(REPLACE "\n" "\n\\&" text "${text}")
    string(JOIN " " title adverb ${ARGN} ${name})
    string(APPEND COMMANDS ".SS ${title}\n.nf\n${text}\n.fi\n")
    describe_subcommands(${ARGN} ${name})
  endforeach()
  set(COMMANDS "${COMMANDS}" PARENT_SCOPE)
endfunction()

describe_subcommands()
string(STRIP "${COMMANDS}" COMMANDS)
configure_file(${CMAKE_CURRENT_LIST_DIR}/adverb.1.in ${OUTPUT} @ONLY)
file(TOUCH ${OUTPUT})
