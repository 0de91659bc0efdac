\name{fereg}
\alias{fereg}
\alias{feregress}
\alias{fereg_session}
\alias{close.fereg_session}
\title{Fit Models with High-Dimensional Fixed Effects}
\description{
\code{fereg} fits one or more models, as the command \command{fereg} does. \code{fereg_session} keeps the data,
and the effects that were last prepared, for many such calls.
}
\usage{
fereg(formula, data, ..., keep_rows = NA)
fereg_session(data, ...)
\method{close}{fereg_session}(con, ...)
}
\arguments{
\item{formula}{A formula such as \code{y ~ x | firm + year}, or a text, which may also be a Stata line; or a
  list of these.}
\item{data}{A data frame, data.table or tibble; a path; a session; or anything of which the package
  \pkg{nanoarrow} makes an Arrow stream.}
\item{...}{The options that \command{fereg --help} lists, with \code{_} for \code{-}, and \code{if_} for
  \code{--if}. A flag takes \code{TRUE}. Any other takes a text, a number, a vector, or a one-sided formula, as
  in \code{cluster = ~ firm + year} and \code{if_ = ~ year > 1990}. A session's options are the defaults of its
  fits.}
\item{keep_rows}{Whether each fit keeps its fitted values and residuals. With \code{NA}, the first fits of a
  call keep them, until they take 256 MiB.}
\item{con}{A session.}
}
\details{
The command's manual, \command{man fereg}, describes formulas, options and results. Formulas are evaluated by
the library and not by R. Within a term that names a column, any part that names none is first evaluated in the
formula's environment, so \code{I(x > cutoff)} and \code{i(year, ref = first)} work. A column wins over a
variable of the same name.

Factors keep the order of their levels. Dates and times are named as such, and times in their own zone. A column
with value labels from \pkg{haven} is a number as a regressor, and has its labels as a factor. The empty text is
missing, as is \code{NA}.

A session copies a data frame, and a fit holds all its numbers, so a later change to the frame alters neither.
A fit can be saved with \code{\link{saveRDS}}, and a session cannot. Both work within
\code{parallel::mclapply}.

A failure is an error of class \code{fereg_error}; one of a formula or an option also has the class
\code{fereg_usage_error}. If only some of a call's models fail, the error's \code{fits} holds the others.
Warnings have the class \code{fereg_warning}, and notes are messages.
}
\value{
A fit of class \code{fereg}: a list with the fields of the command's JSON, such as \code{r2_within}. For several
models, and always with \code{by}, a plain list of fits.
}
\seealso{\code{\link{coef.fereg}}, \code{\link{fereg_table}}}
\examples{
fit <- fereg(weight ~ Time | Chick, ChickWeight, cluster = ~Chick)
fit

late <- 10
chicks <- fereg_session(ChickWeight, cluster = ~Chick)
fits <- fereg(log(weight) ~ Time + I(Time > late) | Chick, chicks, by = ~Diet)
close(chicks)
sapply(fits, coef)
}
