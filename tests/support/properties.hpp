// RapidCheck, where there is one: Debian has none for MinGW.
#pragma once

#if __has_include(<rapidcheck/gtest.h>)
#define ADVERB_HAS_RAPIDCHECK 1
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>
#endif
