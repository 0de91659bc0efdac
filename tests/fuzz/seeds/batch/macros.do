* A remark ///
local controls "rent x1" // a comment
global fe firm /* another /* within */ */ year
local i = (1 + 2) * -3 / 4
local set1 `"x "x2""'
local i = 0
local ++i
xtset firm year, delta(2) yearly
eststo m`i': quietly reghdfe y L`=`i'+1'.x `controls' ///
    if g != "\$a", absorb(${fe}) cluster($fe) --level 90
global a1 `set`i''
regress y $a`i' --panel g,year
