# Completion of fereg's options, their values, and the data file's columns.
# shellcheck shell=bash

# The first argument that is a file, and no option's value. A pipe is left alone: reading would drain it.
# With --report there is none, since all the files are results.
_fereg_data_file() {
    local i word
    [[ " ${COMP_WORDS[*]} " == *' --report '* ]] && return
    for ((i = 1; i < COMP_CWORD; i++)); do
        word=${COMP_WORDS[i]/#\~/$HOME}
        if [[ -f $word && ! ${COMP_WORDS[i - 1]} =~ ^(-o|--output|--batch|--plot|--labels|--save-.*|=)$ ]]; then
            printf '%s' "$word"
            return
        fi
    done
}

# Completes the name at the end of a formula or list. A file's names are never evaluated, and those that a
# shell would take for more than a word are not offered.
_fereg_columns() {
    local typed=${2#[\"\']} name
    local before=${typed%"${typed##*[^[:alnum:]_.]}"}
    while IFS= read -r name; do
        [[ $name =~ ^[[:alnum:]_.]+$ && $before$name == "$typed"* ]] && COMPREPLY+=("$before$name")
    done < <("${COMP_WORDS[0]}" --columns -- "$1" 2>/dev/null)
}

_fereg() {
    local current=$2 words file
    file=$(_fereg_data_file)
    COMPREPLY=()
    case $3 in
    --device) words='auto gpu cpu' ;;
    --precision) words='double single mixed both' ;;
    --vcov) words='iid robust hc1 hetero hc2 hc3 cluster driscoll-kraay newey-west conley' ;;
    --weight-type) words='analytic frequency probability' ;;
    --time-step) words='auto consecutive day month quarter year' ;;
    --family) words='gaussian poisson logit probit' ;;
    --separation) words='all effects none' ;;
    --bias-correction) words='analytic none' ;;
    --connected) words='largest leave-out' ;;
    --bootstrap-weights) words='rademacher webb' ;;
    --dof) words='exact reghdfe fixest none' ;;
    --format) words='table json csv markdown latex html' ;;
    --stats) words='n clusters mean control_mean r2 r2_adjusted r2_within rmse f first_stage pseudo_r2 deviance log_likelihood none' ;;
    --stars) words='none' ;;
    --delimiter) words='tab' ;;
    --decimal) words='. ,' ;;
    --encoding) words=$(iconv -l | sed 's|/*$||; s/.*/\L&/') ;;
    -o | --output | --batch | --plot | --labels | --save-*) file= ;;
    --tol | --max-iter | --threads | --level | --gpu-memory | --na | --skip*) return ;;
    --bins | --draws | --seed | --shard | --digits | --decimals | --table-columns) return ;;
    --row | --hide-row | --section | --note | --*title) return ;;
    esac
    [[ $current == -* ]] && words=$("$1" --help | grep -o -- '--[a-z-]*' | sort -u)
    if [[ $words ]]; then
        mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
    elif [[ $file ]]; then
        compopt -o nospace 2>/dev/null
        _fereg_columns "$file" "$current"
    else
        compopt -o default 2>/dev/null
    fi
}

complete -F _fereg fereg
