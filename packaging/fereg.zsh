#compdef fereg

# Completes the name at the end of a formula or list. A pipe is left alone: reading would drain it.
_fereg_columns() {
    local file=${${(Q)line[1]}/#\~/$HOME}
    [[ -f $file ]] || return 1
    local -a names=(${(f)"$(command $words[1] --columns -- $file 2>/dev/null)"})
    compset -P '*[^[:alnum:]_.]'
    compadd -S '' -a names
}

_arguments -S \
    '--if[keep the rows that meet a condition]:condition:_fereg_columns' \
    '--by[fit once for each level]:column:_fereg_columns' \
    '--weights[column of weights]:column:_fereg_columns' \
    '--weight-type[meaning of the weights]:type:(analytic frequency probability)' \
    '--panel[unit and time]:columns:_fereg_columns' \
    '--keep-singletons[keep rows that are alone in a level]' \
    '--vcov[standard errors]:type:(iid robust hc1 driscoll-kraay newey-west)' \
    '--cluster[clustered standard errors]:columns:_fereg_columns' \
    '--dof[count of absorbed parameters]:rule:(reghdfe fixest)' \
    '--level[confidence level]:percent:' \
    '--device[where to fit]:device:(auto gpu cpu)' \
    '--precision[arithmetic]:precision:(double single mixed both)' \
    '--tol[relative error of demeaning]:tolerance:' \
    '--max-iter[most iterations]:count:' \
    '--threads[threads to use]:count:' \
    '--gpu-memory[most GPU memory to use]:size:' \
    '--batch[file of models]:file:_files' \
    '--format[output format]:format:(table json csv markdown latex)' \
    {-o,--output}'[write the results to a file]:file:_files' \
    '--plot[draw the estimates as SVG]:file:_files' \
    '--save-rows[save fitted values and residuals]:file:_files' \
    '--save-effects[save the fixed effects]:file:_files' \
    '--save-within[save the demeaned columns]:file:_files' \
    {-q,--quiet}'[no notes and no progress]' \
    {-v,--verbose}'[more notes]' \
    '--delimiter[separator of cells]:character:' \
    '--decimal[decimal mark]:mark:(. ,)' \
    '*--na[mark of a missing value]:text:' \
    '--skip[lines above the header]:count:' \
    '--columns[list the columns of the file]' \
    '--devices[list GPUs and cores]' \
    '--version[show the version]' \
    {-h,--help}'[show help]' \
    '1:data file:_files' \
    '*:formula:_fereg_columns'
