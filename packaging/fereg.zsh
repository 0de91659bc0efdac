#compdef fereg

# Completes the name at the end of a formula or list. A pipe is left alone: reading would drain it.
_fereg_columns() {
    local file=${${(Q)line[1]}/#\~/$HOME}
    [[ -f $file ]] || return 1
    local -a names=(${(f)"$(command $words[1] --columns -- $file 2>/dev/null)"})
    compset -P '*[^[:alnum:]_.]'
    compadd -S '' -a names
}

_fereg_formula_or_results() {
    if (( $words[(I)--report] )); then _files; else _fereg_columns; fi
}

_fereg_encodings() {
    compadd -- ${(L)${(f)"$(iconv -l)"}%%/#}
}

_arguments -S \
    '*--define[make a column]:name=expression:_fereg_columns' \
    '--if[keep the rows that meet a condition]:condition:_fereg_columns' \
    '--by[fit once for each level]:column:_fereg_columns' \
    '--weights[column of weights]:column:_fereg_columns' \
    '--weight-type[meaning of the weights]:type:(analytic frequency probability)' \
    '--panel[unit and time]:columns:_fereg_columns' \
    '--time-step[length of a period]:step:(auto consecutive day month quarter year)' \
    '--keep-singletons[keep rows that are alone in a level]' \
    '--family[least squares or a likelihood]:family:(gaussian poisson logit probit)' \
    '--describe[summary statistics in place of a model]:columns:_fereg_columns' \
    '--separation[which separated rows to drop]:rule:(all effects none)' \
    '--bias-correction[of logit and probit with effects]:kind:(analytic none)' \
    '--connected[keep one set of workers and firms]:set:(largest leave-out)' \
    '--decompose[variances of worker and firm effects]' \
    '--binscatter[the outcome by bins of a term]:term:_fereg_columns' \
    '--bins[number of bins]:count:' \
    '--vcov[standard errors]:type:(iid robust hc1 hetero hc2 hc3 cluster driscoll-kraay newey-west conley)' \
    '--jackknife[leave out one cluster at a time]' \
    '--coordinates[latitude and longitude]:columns:_fereg_columns' \
    '--cluster[clustered standard errors]:columns:_fereg_columns' \
    '--dof[count of absorbed parameters]:rule:(exact reghdfe fixest none)' \
    '--level[confidence level]:percent:' \
    '*--test[a joint Wald test]:hypothesis:_fereg_columns' \
    '*--combine[an expression in the coefficients]:expression:_fereg_columns' \
    '*--bands[intervals that cover all matches at once]:pattern:_fereg_columns' \
    '--first-stage[also fit the first stages and the reduced form]' \
    '--iv-tests[tests of the instruments]' \
    '*--bootstrap[wild cluster bootstrap]:pattern:_fereg_columns' \
    '--bootstrap-weights[distribution of the draws]:kind:(rademacher webb)' \
    '--permute[randomisation inference]:column:_fereg_columns' \
    '--strata[the levels within which values are dealt]:column:_fereg_columns' \
    '*--adjust[adjust p-values for multiple tests]:pattern:_fereg_columns' \
    '*--margins[average marginal effect]:column:_fereg_columns' \
    '--at[margins with a column set to each value]:column=values:_fereg_columns' \
    '--draws[number of random draws]:count:' \
    '--seed[settles all draws]:number:' \
    '--device[where to fit]:device:(auto gpu cpu)' \
    '--precision[arithmetic]:precision:(double single mixed both)' \
    '--tol[relative error of demeaning]:tolerance:' \
    '--max-iter[most iterations]:count:' \
    '--threads[threads to use]:count:' \
    '--gpu-memory[most GPU memory to use]:size:' \
    '--batch[file of models]:file:_files' \
    '--interactive[answer models from standard input]' \
    '--shard[fit one share of the models]:k/n:' \
    '--report[make the output from stored results]' \
    '--format[output format]:format:(table json csv markdown latex html)' \
    '*--show[coefficients to show]:pattern:_fereg_columns' \
    '*--hide[coefficients to leave out]:pattern:_fereg_columns' \
    '*--label[text for a name]:name=text:_fereg_columns' \
    '--labels[file of names and texts]:file:_files' \
    '--variable-labels[use the labels in the data file]' \
    '--latex-labels[labels, titles and notes are LaTeX]' \
    '--title[heading of a model]:text:' \
    '*--row[a cell of a row of your own]:name=text:' \
    '--section[panel of the table]:text:' \
    '*--note[a line below the table]:text:' \
    '--exponentiate[show ratios in place of coefficients]' \
    '*--hide-row[rows to leave out]:pattern:' \
    '--transpose[a row for each model]' \
    '--table-columns[most columns side by side]:count:' \
    '--digits[digits of the estimates]:count:' \
    '--decimals[fixed decimals]:count:' \
    '--stars[significance levels]:levels:(none)' \
    '--stats[rows of statistics]:list:_sequence compadd - n clusters mean control_mean r2 r2_adjusted r2_within rmse f first_stage pseudo_r2 deviance log_likelihood none' \
    {-o,--output}'[write the results to a file]:file:_files' \
    '--plot[draw the estimates]:file:_files -g "*.(#i)(svg|pdf|png)"' \
    '--plot-title[title of the plot]:text:' \
    '--x-title[title of the horizontal axis]:text:' \
    '--y-title[title of the vertical axis]:text:' \
    '--save-rows[save fitted values and residuals]:file:_files' \
    '--save-effects[save the fixed effects]:file:_files' \
    '--save-within[save the demeaned columns]:file:_files' \
    {-q,--quiet}'[no notes and no progress]' \
    {-v,--verbose}'[more notes]' \
    '--delimiter[separator of cells]:character:(tab)' \
    '--decimal[decimal mark]:mark:(. ,)' \
    '--encoding[of text that is not UTF-8]:encoding:_fereg_encodings' \
    '*--na[mark of a missing value]:text:' \
    '--skip[lines above the header]:count:' \
    '--skip-footer[lines below the table]:count:' \
    '--no-header[name the columns v1, v2 and so on]' \
    '*--as-text[keep a column as it is spelled]:column:_fereg_columns' \
    '--columns[list the columns of the file]' \
    '--devices[list GPUs and cores]' \
    '--version[show the version]' \
    {-h,--help}'[show help]' \
    '1:data file:_files' \
    '*:formula:_fereg_formula_or_results'
