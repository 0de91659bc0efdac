local outcomes y "x rent"
global kinds logit probit
foreach v of local outcomes {
    foreach command of global kinds {
        `command' `v' x1
    }
}
quietly {
    foreach v of varlist x* ren x1 - g _all y~r {
        'y ~ sw(x, rent)' --vcov robust
    }
}
foreach a of numlist 1/2 5, 2(-.5)1 10 15 to 20 {
    forvalues t = 2012(3)2018 {
        reghdfe y x if year == `t' & g > `a', a(firm)
    }
}
foreach more in "" `"a "b""' x {
    local outcomes `outcomes' `more' `outcomes'
}
